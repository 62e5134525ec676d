"""The words and frames that Toyhouse's captioners learn from, and scores of their wording."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.checks import choice, setting
from keras_intraspeech.data import Tokenizer
from keras_intraspeech.data.batching import split_place
from keras_intraspeech.data.text import STOP_WORDS
from keras_intraspeech.evaluation.metrics import cider
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import (
    Frame,
    captioned_frames,
    frames_showing,
    stack,
    unlabeled_frames,
)
from keras_intraspeech.recipes.settings import held_out_setting, house_for
from keras_intraspeech.worlds.toyhouse import KINDS, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.captions import PLAIN_WORDS

Pairs = tuple[np.ndarray, list[str]]


def toyhouse_tokenizer(words: Iterable[str]) -> Tokenizer:
    """Returns a tokenizer with a piece for each of `words` and for each kind of toy."""
    return Tokenizer.from_words([*words, *KINDS], STOP_WORDS | PLAIN_WORDS)


@dataclass(frozen=True)
class DataSettings:
    """What a captioner sees.

    Attributes:
        held_out: Kinds of toy, with commas between; or none.
        held_out_share: Below 1, it makes them rarer; see `ToyhouseEnv`.
        floors: "cluttered" ones show about as many things as the paper's frames do.
        captions: Captioned frames of known toys. None shows a held-out toy.
        held_out_captions: Captioned frames of each held-out toy.
        held_out_repeats: How often each of those is shown in a pass over the captions.
        unlabeled: Random frames without captions.
        scored_on, scored_frames: Where the final figures come from. Tune on "validation".
    """

    held_out: str = held_out_setting(least=0)
    held_out_share: float = setting(1.0, 0, 1)
    floors: str = choice("tidy", "cluttered")
    captions: int = setting(28_000, 1, 200_000)
    held_out_captions: int = setting(150, 0, 10_000)
    held_out_repeats: int = setting(8, 1, 100)
    unlabeled: int = setting(50_000, 0, 300_000)
    scored_on: str = choice("test", "validation")
    scored_frames: int = setting(5000, 1, 1_000_000)

    def house(self) -> ToyhouseEnv:
        """Returns the environment that all the frames come from."""
        cluttered = self.floors == "cluttered"
        return house_for(self, held_out_share=self.held_out_share, cluttered=cluttered)


class Labels(NamedTuple):
    """Every captioned frame that a recipe sees: of known toys, and of each held-out one."""

    known: Pairs
    held_out: list[Pairs]

    def repeating(self, repeats: int) -> Pairs:
        """Returns one pass over them, in which each of a held-out toy comes so many times."""
        parts = [self.known, *(part for part in self.held_out for _ in range(repeats))]
        images = np.concatenate([images for images, _ in parts])
        return images, [caption for _, captions in parts for caption in captions]

    def split(self, share: float) -> tuple["Labels", Pairs]:
        """Returns all but the last `share` of the known toys' captions, and that share."""
        (images, captions), edge = self.known, split_place(len(self.known[1]), share)
        kept = self._replace(known=(images[:edge], captions[:edge]))
        return kept, (images[edge:], captions[edge:])


def draw_labels(
    env: ToyhouseEnv, settings: Any, seed: int, known: Iterable[Frame] | None = None
) -> Labels:
    """Draws `settings.captions` of `known`, by default `env`'s own, and the held-out toys'."""
    known = known or captioned_frames(env, world_seeds("train", "captions", seed))
    houses, count = world_seeds("train", "held_out", seed), settings.held_out_captions
    return Labels(
        stack(known, settings.captions),
        [stack(frames_showing(env, kind, houses), count) for kind in env.setting.held_out if count],
    )


def draw_unlabeled(env: ToyhouseEnv, settings: DataSettings, seed: int) -> np.ndarray:
    """Draws the frames that have no captions."""
    return stack(unlabeled_frames(env, world_seeds("train", "frames", seed)), settings.unlabeled)[0]


REFERENCES = 5
MAX_FRAMES, MAX_FRAMES_OF_A_WORD = 2000, 500


def score_wording(captioner: Any, env: ToyhouseEnv, split: str, frames: int) -> dict[str, float]:
    """Compares a captioner with the grammar, on `frames` views or the limits above.

    Returns:
        On views of known toys, with `REFERENCES` captions each: the mean `log_probability` of one
        of them, and the `cider` of its own caption. For each held-out kind,
        `KIND_log_probability`: that of captions which name it.
    """
    env, rng = copy.deepcopy(env), np.random.default_rng(0)
    views = islice(captioned_frames(env, world_seeds(split, "captions")), min(frames, MAX_FRAMES))
    # The house stands as it was drawn until the next view is asked for.
    drawn = [(view.image, [env.caption(rng) for _ in range(REFERENCES)]) for view in views]
    images, references = np.stack([image for image, _ in drawn]), [texts for _, texts in drawn]
    scores = {
        "log_probability": fmean(captioner.score(images, [texts[0] for texts in references])),
        "cider": cider(captioner.generate(images), references),
    }
    for kind in env.setting.held_out:
        showing = frames_showing(env, kind, world_seeds(split, "held_out"))
        pairs = stack(showing, min(frames, MAX_FRAMES_OF_A_WORD))
        scores[f"{kind}_log_probability"] = fmean(captioner.score(*pairs))
    return scores
