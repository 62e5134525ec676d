"""The scores of `agent_toyhouse`, and its card."""

from math import ceil
from statistics import fmean
from typing import Any

from keras_intraspeech.evaluation import Share
from keras_intraspeech.models import Agent
from keras_intraspeech.recipes.job import table
from keras_intraspeech.recipes.scoring import (
    TaskScore,
    score_agent,
    score_chains,
    score_swapped_nouns,
)
from keras_intraspeech.recipes.settings import house_for, listed
from keras_intraspeech.recipes.toyhouse.order_scoring import score_orders, score_recall
from keras_intraspeech.recipes.toyhouse.stepwise_agent import peoples_wordings
from keras_intraspeech.worlds import SYNTHETIC
from keras_intraspeech.worlds.toyhouse import GOALS, ToyhouseEnv

_LIMITS = {
    "grounded": "It reads only the first two names of an order, and no other property: it cannot "
    'be sent for "the red ball" among several. It forgets the house when a new order comes.',
    "stepwise": "It tells toys of one kind apart only by colour, and not by where they stand. Its "
    "diary holds 400 frames, and its reckoning drifts when it slides along a wall. It can "
    "misread an order, and then does something else.",
}


def house_of(settings: Any, kind: str | None, rooms: int | None = None) -> ToyhouseEnv:
    """Returns where to score a kind: a held-out one has the other of its pair as its decoy."""
    kinds = listed(settings.held_out)
    if kind not in kinds or len(kinds) < 4:
        return house_for(settings, rooms)
    return ToyhouseEnv(rooms, held_out=kinds[:2] if kind in kinds[:2] else kinds[2:])


def measure(agent: Agent, settings: Any) -> dict[str, Any]:
    """Returns every figure of the card, as JSON-able data."""
    env, episodes, split = house_for(settings), settings.scored_episodes, settings.scored_on
    held_out = env.setting.held_out

    def column(
        rooms: int | None = None, tasks: Any = GOALS, target: str | None = None, **options: Any
    ) -> dict[str, Any]:
        house = house_of(settings, target or options.get("destination"), rooms)
        count = ceil(episodes / 2) if rooms else episodes
        scores = score_agent(agent, house, tasks, [target], count, split, **options)
        return {task: _figures(score) for (task, _), score in scores.items()}

    swapped = score_swapped_nouns(agent, env, episodes, split)[None]
    chains = score_chains(agent, env, episodes, 3, split)
    more = {f"{k}, three rooms": column(3, target=k) for k in held_out}
    if agent.is_stepwise:
        more["orders"] = {
            k or "known": _measure_orders(agent, settings, k) for k in (None, *held_out)
        }
        agent.remembers = False
        more["three rooms, speech cut"] = column(3)
        agent.remembers = True
    return more | {
        "known": column(),
        **{kind: column(target=kind) for kind in held_out},
        "three rooms": column(3),
        "destinations": {k: column(tasks=("put_on", "put_near"), destination=k) for k in held_out},
        "swapped": {name: share.as_dict() for name, share in swapped._asdict().items()},
        "chains": {f"Order {n}": share.as_dict() for n, share in enumerate(chains, 1)},
    }


def sections(settings: Any, scores: dict[str, Any]) -> dict[str, str]:
    """Returns the card's sections."""
    held_out = listed(settings.held_out)
    columns = ("known", *held_out, "three rooms", *(c for c in scores if ", " in c))
    rows = [
        (f"`{task}`", f"{known['chance_floor']:.2f}", *(_share(scores[c][task]) for c in columns))
        for task, known in scores["known"].items()
    ]
    means = {c: fmean(cell["value"] for cell in scores[c].values()) for c in columns}
    rows.append(("Mean", "", *(f"{mean:.3f}" for mean in means.values())))
    choices = [cell["right_of_two"] for kind in held_out for cell in scores[kind].values()]
    choices = [_share(share) for share in choices if share]
    right = Share(sum(share.hits for share in choices), sum(share.total for share in choices))
    others = [
        ("The right one of the held-out toys, when one is lifted or stopped at", right),
        *(
            (f"`{task}` with the {kind} as its destination", _share(cell))
            for kind, cells in scores["destinations"].items()
            for task, cell in cells.items()
        ),
        ("The noun swapped: the toy now named is lifted", _share(scores["swapped"]["named"])),
        ("The noun swapped: the original toy is lifted", _share(scores["swapped"]["original"])),
        *((f"{order} in one house", _share(s)) for order, s in scores["chains"].items()),
    ]
    people = (
        ", some of them in the wordings that crowd workers wrote for ALFRED (Shridhar et al. 2020, "
        "MIT licence)"
    )
    restating = (
        f" Restater: {settings.orders:,} orders from a model-written grammar"
        f"{people * (settings.people == 'alfred')}. A model-written list gives it other names."
    )
    strangers = (
        f" The first also name {getattr(settings, 'strangers', 0):,} toys of random shape, by "
        "made-up words that the agent does not keep."
    )
    return {
        "Scores": f"{table(['Task', 'Chance floor', *map(str.capitalize, columns)], rows)}\n\n"
        f"{settings.scored_episodes} {settings.scored_on} episodes a cell, or half as many in "
        "three rooms, with 95% intervals. "
        "A column that names no toy is about known ones. A held-out toy's house holds another too; "
        "in `ask_exists` and `ask_count` the number of the one asked about varies, and the other "
        f"appears once.\n\n{table(['Check', 'Value'], others)}\n\n{SYNTHETIC}",
        **({"Everyday orders": _order_section(scores["orders"])} if "orders" in scores else {}),
        "Training": f"Speech: {settings.captions:,} captioned frames of known toys and "
        f"{settings.held_out_captions} of each held-out toy.{strangers * ('orders' in scores)} "
        f"Policy: {settings.rounds} rounds of DAgger, of {settings.round_frames:,} frames each, "
        "with the speech frozen. No instruction names a held-out toy, and nothing is done to one."
        f"{restating * ('orders' in scores)}",
        "Limits": f"{_LIMITS[settings.design]} Which words are names was marked from the captions "
        "and a stop list.",
    }


def _figures(score: TaskScore) -> dict[str, Any]:
    right = score.right_of_two and score.right_of_two.as_dict()
    return {**score.success.as_dict(), "chance_floor": score.chance_floor, "right_of_two": right}


def _share(figures: dict[str, Any]) -> Share:
    return Share(round(figures["value"] * figures["count"]), figures["count"])


def _measure_orders(agent: Agent, settings: Any, target: str | None) -> dict[str, Any]:
    """Returns the figures of a stepwise agent for one kind of toy, by their rows in the card."""
    env, house = house_of(settings, target), house_of(settings, target, 3)
    size: Any = settings.scored_episodes, settings.scored_on
    shares = score_orders(agent, env, house, target, *size)
    for task, texts in peoples_wordings(True).items() if settings.people == "alfred" else ():
        texts = [t.replace("{toy}", "{target}").replace("{place}", "{destination}") for t in texts]
        scores = score_agent(agent, env, [task], [target], *size, instructions=texts)
        shares[f"people's `{task}`"] = scores[task, target].success
    figures: dict[str, Any] = {name: share.as_dict() for name, share in shares.items()}
    for agent.remembers, name in ((False, "steps with its speech cut"), (True, "steps")):
        if target and not agent.remembers:
            continue
        recall = score_recall(agent, house, target, *size)
        figures[f"{name}, against a fresh search"] = recall._asdict()
    return figures


def _cell(figure: Any) -> object:
    if "fresh" in figure:
        return "{remembering:.1f} against {fresh:.1f}, in {houses} houses".format(**figure)
    return figure and _share(figure)


def _order_section(scores: dict[str, Any]) -> str:
    rows = [
        (name, *(_cell(column.get(name, "")) for column in scores.values()))
        for name in scores["known"]
    ]
    return (
        f"{table(['Orders', *map(str.capitalize, scores)], rows)}\n\nThe first groups are "
        "model-written orders, whose writer had not seen those of training, though some plain ones "
        "are among them. The other names in `forms` count on a model-written list of synonyms, "
        "which covers the held-out toys too. `questions` and `absent` have three rooms. A false "
        "alarm is a "
        "refusal of one that could be done. People's wordings are the fifth of ALFRED's that "
        "training left out. Steps are those to a toy that was seen during the order before, in "
        "three rooms."
    )
