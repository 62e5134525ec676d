"""The paper's agent, and the same without its two speech losses.

    intraspeech train agent_toyhouse_paper --out DIR
    intraspeech train agent_toyhouse_silent --out DIR

Each takes 4,000 steps; with 200 steps and little scoring, one takes 8 minutes of one core. The
shipped agent lifts the drum in 0.99 of test episodes, and the silent one in 0.04.

Both see through the captioner's frozen trunk, so speech is all that tells them apart. The same
demonstrations can train the grounded design, to compare the two.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from keras_intraspeech.checks import choice, setting
from keras_intraspeech.experience import stream_episodes, world_seeds
from keras_intraspeech.experience.frames import stack, unlabeled_frames
from keras_intraspeech.models import Agent, Captioner
from keras_intraspeech.recipes.job import Job, as_stored, table
from keras_intraspeech.recipes.scoring import TaskScore, score_agent
from keras_intraspeech.recipes.settings import (
    a_preset,
    check_unfamiliar,
    held_out_setting,
    house_for,
    names_in,
    shortened,
)
from keras_intraspeech.training import AgentTrainer
from keras_intraspeech.worlds import SYNTHETIC
from keras_intraspeech.worlds.toyhouse import HARMLESS_MOVES, MOVES, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.tasks import DEFAULT_TASKS

_NAMING_FRAMES = 2000


@dataclass(frozen=True)
class Settings:
    """The agent clones the expert in three tasks, in one room.

    Attributes:
        design: "paper", or "grounded". That keeps the captioner frozen inside it, and so needs
            no narration and ignores the two losses' weights.
        captioner: The preset that narrates, and lends its trunk and tokenizer.
        held_out: Kinds of toy, with commas between.
        episodes: Demonstrations. Each takes about 140 kB of disk.
        demonstrated: "known" toys, or "all": the paper's +D, in which a held-out toy is the target
            as often as any other.
        caption_weight, matching_weight: Of the two speech losses; see `AgentTrainer`.
        noise: The share of the expert's moves that are replaced by a slip.
        scored_on, scored_episodes: Where the final figures come from. Tune on "validation".
    """

    design: str = choice("paper", "grounded")
    captioner: str = a_preset("captioner_toyhouse")
    held_out: str = held_out_setting()
    episodes: int = setting(15_000, 1, 200_000)
    demonstrated: str = choice("known", "all")
    noise: float = setting(0.15, 0, 0.9)
    steps: int = setting(4000)
    learning_rate: float = setting(4e-3, 0, 1)
    weight_decay: float = setting(0.02, 0, 10)
    batch_size: int = setting(4, 1, 1024)
    caption_weight: float = setting(0.1, 0, 100)
    matching_weight: float = setting(1.0, 0, 100)
    scored_on: str = choice("test", "validation")
    scored_episodes: int = setting(400, 1, 100_000)


SETTINGS = {
    "agent_toyhouse_paper": Settings(),
    "agent_toyhouse_silent": Settings(caption_weight=0.0, matching_weight=0.0),
}


def demonstrations(env: ToyhouseEnv, settings: Settings, seed: int) -> Iterator[dict[str, Any]]:
    """Yields every episode that the recipe trains on."""
    seeds = world_seeds("train", "episodes", seed)[: settings.episodes]
    shown = env.setting.held_out if settings.demonstrated == "all" else ()
    targets = [*(None for _ in env.setting.known), *shown]
    options = [{"task": task, "target": target} for target in targets for task in DEFAULT_TASKS]
    return stream_episodes(env, None, seeds, options, settings.noise, HARMLESS_MOVES)


def build(job: Job) -> dict[str, Any]:
    """Trains the agent, saves it, and returns its scores."""
    settings, env = job.settings, house_for(job.settings)
    check_unfamiliar(settings, "captioner")
    captioner = Captioner.from_preset(settings.captioner)
    trainer = (_grounded if settings.design == "grounded" else _paper)(captioner, job)
    agent = trainer.agent
    job.begin(agent)

    job.tell("Recording demonstrations")
    episodes = trainer.narrate(demonstrations(env, settings, job.seed))
    schedule = settings.steps, settings.learning_rate, settings.weight_decay
    job.fit("agent", trainer, episodes, *schedule, batch_size=settings.batch_size)
    agent.backbone.trainable = True

    job.tell("Scoring")
    speech = "with" if episodes.captions is not None else "without"
    summary = f"The paper's agent in Toyhouse, trained {speech} intra-agent speech."
    summary = "A grounded agent for three Toyhouse tasks." if agent.is_grounded else summary
    stored, targets = as_stored(agent), [None, *env.setting.held_out]
    scores = score_agent(
        stored, env, DEFAULT_TASKS, targets, settings.scored_episodes, settings.scored_on
    )
    job.save(agent, summary, _sections(settings, len(episodes.frames), scores))
    return figures_of(scores)


def figures_of(scores: dict[tuple[str, str | None], TaskScore]) -> dict[str, Any]:
    """Names each score. An agent that chose neither held-out toy has no "right of two"."""
    figures = {}
    for (task, target), score in scores.items():
        name = f"{task} {target or 'known'}"
        figures[name] = score.success.as_dict() | {"chance_floor": score.chance_floor}
        if score.right_of_two is not None and score.right_of_two.total:
            figures[f"{name}, right of two"] = score.right_of_two.as_dict()
    return figures


def _paper(captioner: Captioner, job: Job) -> AgentTrainer:
    settings, trunk = job.settings, captioner.backbone.trunk
    agent = Agent.from_tokenizer(
        captioner.preprocessor.tokenizer,
        num_moves=len(MOVES),
        **trunk.sizes,
        dtype=job.speed.small_dtype,
    )
    agent.backbone.trunk.set_weights(trunk.get_weights())
    agent.backbone.trunk.trainable = False
    weights = dict(caption_weight=settings.caption_weight, matching_weight=settings.matching_weight)
    return AgentTrainer(agent, captioner, seed=job.seed, **weights)


def _grounded(captioner: Captioner, job: Job) -> AgentTrainer:
    agent = Agent.from_captioner(captioner, num_moves=len(MOVES), dtype=job.speed.small_dtype)
    views = unlabeled_frames(house_for(job.settings), world_seeds("train", "frames", job.seed))
    said = shortened(captioner.generate(stack(views, _NAMING_FRAMES)[0]), captioner.preprocessor)
    agent.backbone.config["names"] = names_in(said, captioner.preprocessor, job.settings)
    agent.backbone.speech.trainable = False
    return AgentTrainer(agent, foresight_weight=0.3, reference_weight=0.1, seed=job.seed)


def _sections(
    settings: Settings, frames: int, scores: dict[tuple[str, str | None], TaskScore]
) -> dict[str, str]:
    header = ["Task", "Target", "Success", "Chance floor", "Right one of the two"]
    rows = [
        (task, target or "known", s.success, f"{s.chance_floor:.2f}", _right_of_two(s))
        for (task, target), s in scores.items()
    ]
    unseen = [s.success_rate for (task, target), s in scores.items() if target and task != "go"]
    shown = "Some name and act" if settings.demonstrated == "all" else "None names or acts"
    return {
        "Scores": f"{table(header, rows)}\n\n{settings.scored_episodes} {settings.scored_on} "
        "episodes a row, with 95% intervals. The mean of `lift` and `ask_color` on the held-out "
        f"toys is {fmean(unseen):.2f}. Their houses hold both of them. {SYNTHETIC}",
        "Training": f"{settings.episodes:,} demonstrations ({frames:,} frames) of `go`, `lift` "
        f"and `ask_color` in one room. {shown} on a held-out toy. The vision trunk is "
        f"the captioner's, and stays frozen.",
        "Limits": "It knows these three tasks, in one room, in lower-case wordings like "
        "Toyhouse's own.",
    }


def _right_of_two(score: TaskScore) -> str:
    share = score.right_of_two
    return "" if share is None or not share.total else f"{share} of {share.total}"
