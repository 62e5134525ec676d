"""The scores of `agent_toyhouse`, and the model card that shows them."""

from statistics import fmean
from typing import Any

from keras_intraspeech.evaluation import Share
from keras_intraspeech.models import Agent
from keras_intraspeech.recipes.cards import table
from keras_intraspeech.recipes.held_out import house_for
from keras_intraspeech.recipes.scoring import (
    TaskScore,
    score_agent,
    score_chains,
    score_swapped_nouns,
)
from keras_intraspeech.recipes.settings import listed
from keras_intraspeech.wording import SYNTHETIC
from keras_intraspeech.worlds.toyhouse import GOALS, ToyhouseEnv

_FAILURES = """\
From failed validation episodes of the shipped weights: 28 of 960 in houses of the default size, and
80 of 320 in three rooms.

- It runs out of time in 17 of the 28 and 67 of the 80. Mostly it turns left and right on the spot,
  when what it seeks is in another room: it always takes its likeliest move, and so stays in a loop.
  Now and then it repeats a put-down that does nothing.
- It counts one too many or too few, or takes one piece of furniture for another.
- It puts a toy down a little short of the place.
- It seldom lifts a wrong toy: twice in all, once a bus for a car and once the toy in front.

It reads only the first two names of an order, and no other property: it cannot be sent for "the red
ball" among several. It forgets the house when a new order comes. In training, which words are names
was marked from the captions and a stop list."""


def measure(agent: Agent, settings: Any) -> dict[str, Any]:
    """Returns every figure of the card, as JSON-able data."""
    env, episodes, split = house_for(settings), settings.scored_episodes, settings.scored_on
    held_out = env.setting.held_out

    def column(
        env: ToyhouseEnv = env, tasks: Any = GOALS, target: str | None = None, **options: Any
    ) -> dict[str, Any]:
        scores = score_agent(agent, env, tasks, [target], episodes, split, **options)
        return {task: _figures(score) for (task, _), score in scores.items()}

    swapped = score_swapped_nouns(agent, env, episodes, split)[None]
    chains = score_chains(agent, env, episodes, 3, split)
    return {
        "known": column(),
        **{kind: column(target=kind) for kind in held_out},
        "new wordings": column(wordings="held_out"),
        "three rooms": column(house_for(settings, 3)),
        "destinations": {k: column(tasks=("put_on", "put_near"), destination=k) for k in held_out},
        "swapped": {name: share.as_dict() for name, share in swapped._asdict().items()},
        "chains": {f"Order {n}": share.as_dict() for n, share in enumerate(chains, 1)},
    }


def sections(settings: Any, scores: dict[str, Any]) -> dict[str, str]:
    """Returns the card's sections."""
    held_out = listed(settings.held_out)
    columns = ("known", *held_out, "new wordings", "three rooms")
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
    return {
        "Scores": f"{table(['Task', 'Chance floor', *map(str.capitalize, columns)], rows)}\n\n"
        f"{settings.scored_episodes} {settings.scored_on} episodes a cell, with 95% intervals. The "
        "last two columns are about known toys. A house for a held-out toy holds them all; in "
        "`ask_exists` and `ask_count` the number of the one asked about varies, and the other "
        f"appears once.\n\n{table(['Check', 'Value'], others)}\n\n{SYNTHETIC}",
        "Training": f"Speech: {settings.captions:,} captioned frames of known toys and "
        f"{settings.held_out_captions} of each held-out toy. Policy: {settings.rounds} rounds of "
        f"DAgger, of {settings.round_frames:,} frames each, with the speech frozen. No instruction "
        f"names a held-out toy, and nothing is done to one.",
        "How it fails": _FAILURES,
    }


def _figures(score: TaskScore) -> dict[str, Any]:
    right = score.right_of_two and score.right_of_two.as_dict()
    return {**score.success.as_dict(), "chance_floor": score.chance_floor, "right_of_two": right}


def _share(figures: dict[str, Any]) -> Share:
    return Share(round(figures["value"] * figures["count"]), figures["count"])
