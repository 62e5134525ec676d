"""The zero-shot result, live: captions, two agents' scores, and a film of the one that speaks."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from keras_intraspeech.data.files import check_file, replacing
from keras_intraspeech.evaluation.captions import CLEARLY_IN_VIEW, IN_VIEW
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.film import Take, film_episode, make_gif
from keras_intraspeech.experience.frames import Frame, frames_showing, unlabeled_frames
from keras_intraspeech.models import Agent, Captioner
from keras_intraspeech.recipes.scoring import TaskScore, score_agent
from keras_intraspeech.worlds.toyhouse import HELD_OUT, KINDS, ToyhouseEnv

GIF = "demo.gif"
TASKS = ("lift", "ask_color")
TARGETS = HELD_OUT
FILMED = (("lift", "drum"), ("ask_color", "drum"), ("lift", "teddy"))

Preset = str | os.PathLike[str]
Scores = dict[tuple[str, str | None], TaskScore]


@dataclass(frozen=True)
class Sighting:
    """A caption, and the toys that were really in view, the largest first."""

    caption: str
    in_view: list[str]


@dataclass(frozen=True)
class Filmed:
    """An episode in the GIF, and how it was picked from those that were scored."""

    task: str
    target: str
    seed: int
    success: bool
    picked: str


@dataclass(frozen=True)
class Demo:
    """What the demo found. `speaking` and `silent` are as `score_agent` returns them."""

    captions: list[Sighting]
    speaking: Scores
    silent: Scores
    gif: Path
    filmed: list[Filmed]

    def as_dict(self) -> dict[str, Any]:
        """Returns the findings as JSON-able data."""
        return {
            "captions": [asdict(sighting) for sighting in self.captions],
            "scores": [
                {
                    "task": task,
                    "target": target,
                    "speaking": score.as_dict(),
                    "silent": self.silent[task, target].as_dict(),
                }
                for (task, target), score in self.speaking.items()
            ],
            "gif": str(self.gif),
            "filmed": [asdict(episode) for episode in self.filmed],
        }


def run_demo(
    out: Path,
    episodes: int,
    captioner: Preset,
    speaking: Preset,
    silent: Preset,
    stage: Callable[[str, int | None], None] = lambda description, total: None,
    advance: Callable[[], None] = lambda: None,
) -> Demo:
    """Runs three presets on test houses, and writes `demo.gif` in the folder `out`.

    Args:
        out: A folder, which is made if need be.
        episodes: For each agent, task and target. Both agents play the same ones.
        captioner, speaking, silent: The presets. The speaking agent is the one filmed.
        stage: Told what starts next, and how many steps it has if that is known.
        advance: Called after each such step.
    """
    check_file(out / GIF)
    env = ToyhouseEnv()
    agents = {"speaking": Agent.from_preset(speaking), "silent": Agent.from_preset(silent)}
    stage("Captioning frames (the first run also compiles the renderer)", None)
    captions = _caption_some_frames(Captioner.from_preset(captioner), env)

    scores = {}
    for name, agent in agents.items():
        stage(f"The {name} agent is playing", episodes * len(TASKS) * len(TARGETS))
        scores[name] = score_agent(
            agent, env, TASKS, TARGETS, episodes, on_episode=lambda _: advance()
        )

    stage("Filming", None)
    takes, filmed = [], []
    for task, target in FILMED:
        score = scores["speaking"][task, target]
        take, picked = _film_first_success(agents["speaking"], env, task, target, score)
        takes.append((take, f"No demonstration acted on a {target}. Shown: {picked}."))
        filmed.append(Filmed(task, target, take.seed, take.success, picked))
    with replacing(out / GIF) as partial:
        partial.write_bytes(make_gif(takes))
    return Demo(captions, scores["speaking"], scores["silent"], out / GIF, filmed)


def _caption_some_frames(captioner: Captioner, env: ToyhouseEnv) -> list[Sighting]:
    seeds = world_seeds("test", "frames")
    views = unlabeled_frames(env, seeds)
    frames = list(islice((f for f in views if _toys(f, CLEARLY_IN_VIEW * f.image[..., 0].size)), 4))
    frames += [next(frames_showing(env, kind, seeds)) for kind in HELD_OUT]
    captions = captioner.generate(np.stack([frame.image for frame in frames]))
    return [
        Sighting(caption, _toys(frame, IN_VIEW))
        for caption, frame in zip(captions, frames, strict=True)
    ]


def _toys(frame: Frame, pixels: float) -> list[str]:
    toys = [toy for toy in frame.objects if toy["kind"] in KINDS and toy["pixels"] >= pixels]
    toys.sort(key=lambda toy: -toy["pixels"])
    return [" ".join(filter(None, (toy["color"], toy["kind"]))) for toy in toys]


def _film_first_success(
    agent: Agent, env: ToyhouseEnv, task: str, target: str, score: TaskScore
) -> tuple[Take, str]:
    won = [episode for episode in score.episodes if episode.success]
    seed = (won or score.episodes)[0].seed
    take = film_episode(agent, env, seed, {"task": task, "target": target})
    which = "the first success" if won else "the first episode"
    return take, f"{which}; {len(won)} of {len(score.episodes)} test episodes succeeded"
