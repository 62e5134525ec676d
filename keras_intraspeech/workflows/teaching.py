"""Teaching a grounded agent new words from captioned frames, without any demonstration."""

import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_intraspeech.data import images_in, jitter, mix, read_lesson
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import shows, stack
from keras_intraspeech.experience.variety import varied_frames
from keras_intraspeech.models import Agent, Captioner
from keras_intraspeech.models.base import with_words
from keras_intraspeech.presets import check_destination, model_card
from keras_intraspeech.recipes.job import decaying_optimizer, hardware
from keras_intraspeech.recipes.scoring import check_plays_toyhouse
from keras_intraspeech.tokens import PAD
from keras_intraspeech.training import SentenceTrainer
from keras_intraspeech.training.lesson import Examples, LessonBatches, LessonTrainer
from keras_intraspeech.workflows.new_words import names_in, new_words
from keras_intraspeech.worlds.toyhouse import KINDS

STEPS = 1200
MAX_WORDS = 100
MAX_FRAMES = 50_000
_KEPT_FRAMES = 150
"""Of each new word, in the preset, so that a later lesson can rehearse it."""
_SURE, _SURELY_NOT = 1.0, -4.0

Folder = str | os.PathLike[str]


class Taught(NamedTuple):
    """The taught agent, its new words, and the folder in which it was saved, if any."""

    agent: Agent
    words: list[str]
    preset: Path | None


def teach(
    lesson: Folder | tuple[Any, Sequence[str]],
    preset: Folder | Agent = "agent_toyhouse",
    out: Folder | None = None,
    unlabeled: Any = None,
    *,
    words: Iterable[str] | None = None,
    image_column: str | None = None,
    text_column: str | None = None,
    seed: int = 0,
    steps: int | None = None,
    verbose: int = 1,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> Taught:
    """Teaches an agent to speak of new things, and so to act on them in every task.

    Only its speech is trained. It rehearses Toyhouse's own toys and its earlier lessons, in its
    own words. All input is checked before training starts.

    Args:
        lesson: A folder of captioned frames, or `(images, captions)`. A caption should name
            every new thing that is clearly in its frame.
        preset: A grounded agent, or its name or folder. It is left as it is.
        out: Where to save the taught agent.
        unlabeled: More frames, without captions: a folder, or images. The agent looks for the new
            things in them, and learns from those that it is sure of.
        words: The names to learn. By default, the new nouns that three captions or more use.
        image_column, text_column: For a folder; see `read_captions`.
        seed: Decides the rehearsal and the order of the data.
        steps: Of training the trunk; 1,200 by default.
        verbose, callbacks: As in `keras.Model.fit`, for each of its four stages.

    Example:
        >>> agent, words, _ = kis.teach("lesson", "agent_toyhouse", "my_agent", unlabeled="frames")
    """
    steps, seeds = STEPS if steps is None else steps, world_seeds("train", "frames", seed)
    if steps < 1:
        raise ValueError(f"steps must be at least 1. Got {steps}.")
    if out is not None:
        check_destination(out)
    if isinstance(lesson, str | os.PathLike):
        lesson = read_lesson(lesson, image_column, text_column)
    pictures, captions = lesson
    if len(pictures) != len(captions):
        raise ValueError(f"There are {len(pictures)} images but {len(captions)} captions.")
    if isinstance(unlabeled, str | os.PathLike):
        unlabeled = images_in(unlabeled)
    unlabeled = [] if unlabeled is None else unlabeled
    if (count := max(len(pictures), len(unlabeled))) > MAX_FRAMES:
        raise ValueError(
            f"A folder to teach from holds at most {MAX_FRAMES:,} frames, not {count:,}."
        )
    pupil = preset if isinstance(preset, Agent) else Agent.from_preset(preset)
    if not pupil.is_grounded:
        raise ValueError("Only a grounded agent, such as agent_toyhouse, can be taught a word.")
    earlier_speech, old_names = pupil.as_captioner(), pupil.backbone.config["names"]
    check_plays_toyhouse(pupil)
    words, others = new_words(captions, pupil.names, words)
    if len(words) > MAX_WORDS:
        raise ValueError(f"One lesson teaches at most {MAX_WORDS} words, not {len(words):,}.")
    images, unlabeled = (pupil.preprocessor.images(frames) for frames in (pictures, unlabeled))

    def tell(message: str) -> None:
        if verbose:
            print(message, flush=True)

    if others:
        tell(f"Not taken for names: {', '.join(others[:20])}. To choose, use --word or words=.")
    tell(f"Learning to see: {', '.join(words)}")
    keras.utils.set_random_seed(seed)
    agent = with_words(pupil, words)
    captioner, names = agent.as_captioner(), agent.preprocessor.text(words)[:, 0].tolist()
    examples = _examples(captioner, images, captions, words)
    strange = set(KINDS) - set(pupil.names)
    views = (frame for frame in varied_frames(seeds) if not shows(frame, strange))
    rehearsal = pupil.preprocessor.images(stack(views, 8 + 6 * min(steps, 2000))[0])
    remembered = _remembered(pupil)

    def absent(frames: np.ndarray) -> Examples:
        return Examples.uncaptioned(frames, np.zeros((len(frames), len(words))))

    trainer = LessonTrainer(captioner, names, old_names, seed=seed)
    trainer.compile(decaying_optimizer(steps, 5e-3, 0.0))
    for part in range(3):
        trainer.conclude()
        found = _recognised(captioner, unlabeled[: len(unlabeled) * (part > 0)], names)
        mistaken = _most_like(captioner, rehearsal, names) if part else rehearsal
        without = [(absent(rehearsal), 10), (absent(mistaken), 10), (absent(remembered), 6)]
        share = 8 if len(found.images) else 0
        batches = LessonBatches([(examples, 20 - share), (found, share), *without], 3 * seed + part)
        if count := (steps + part) // 3:
            trainer.fit(batches, steps_per_epoch=count, verbose=verbose, callbacks=callbacks)
    trainer.conclude()

    tell("Learning to say it")
    retold = np.concatenate([rehearsal[: 2 * steps], remembered])
    retellings = earlier_speech.sample(retold, np.random.default_rng(seed))
    repeats = np.resize(np.arange(len(images)), max(len(images), len(retold) // 5))
    said = [*retellings, *(captions[index] for index in repeats.tolist())]
    data = mix(
        (np.concatenate([retold, images[repeats]]), said), None, 32, augment=jitter, seed=seed
    )
    speaking, count = SentenceTrainer(captioner), 1 + steps // 4
    speaking.compile(decaying_optimizer(count, 2e-3, 0.0))
    speaking.fit(data, steps_per_epoch=count, verbose=verbose, callbacks=callbacks)

    agent.backbone.config["names"] = sorted([*old_names, *names])
    shown = {i for column in examples.named.T for i in np.flatnonzero(column)[:_KEPT_FRAMES]}
    agent.keepsakes = _packed(np.concatenate([remembered, images[sorted(shown)]]))
    if out is None:
        return Taught(agent, words, None)
    folder = Path(out).expanduser()
    summary = f"A grounded Toyhouse agent that was taught: {', '.join(words)}."
    card = _card(agent, folder, summary, len(captions), len(unlabeled))
    agent.save_to_preset(folder, card=card, description=summary)
    return Taught(agent, words, folder)


def _examples(
    captioner: Captioner, images: np.ndarray, captions: Sequence[str], words: list[str]
) -> Examples:
    mentions = [names_in(caption, words) for caption in captions]
    named = np.array([[word in found for word in words] for found in mentions], np.int32)
    before = captioner.preprocessor.text(found.get(w, "") for found in mentions for w in words)
    return Examples(images, named, np.where(named, before[:, 0].reshape(named.shape), PAD))


def _recognised(captioner: Captioner, frames: np.ndarray, names: list[int]) -> Examples:
    """Returns the frames in which the captioner is sure that it sees a new thing."""
    if not len(frames):
        return Examples.uncaptioned(frames, np.zeros((0, len(names))))
    odds = np.logaddexp.reduce(captioner.locate(frames, names), axis=(1, 2))
    named = np.select([odds > _SURE, odds < _SURELY_NOT], [1, 0], -1)
    chosen = (named == 1).any(axis=1)
    return Examples.uncaptioned(frames[chosen], named[chosen])


def _most_like(captioner: Captioner, frames: np.ndarray, names: list[int]) -> np.ndarray:
    """Returns the eighth of the frames in which the captioner would soonest say a new name."""
    odds = captioner.locate(frames, names).max(axis=(1, 2, 3))
    return frames[np.argsort(-odds)[: 1 + len(odds) // 8]]


def _remembered(agent: Agent) -> np.ndarray:
    if not agent.keepsakes:
        return agent.preprocessor.images([])
    return agent.preprocessor.images(np.load(io.BytesIO(agent.keepsakes))["frames"])


def _packed(frames: np.ndarray) -> bytes:
    np.savez_compressed(file := io.BytesIO(), frames=frames)
    return file.getvalue()


def _card(agent: Agent, folder: Path, summary: str, captions: int, unlabeled: int) -> str:
    sections = {
        "Words": f"It can be told about: {', '.join(agent.names)}.",
        "Training": f"The last lesson had {captions:,} captions and {unlabeled:,} frames without "
        f"captions, and no demonstration. {hardware([agent.compute_dtype])}",
        "Limits": "It has not been scored: use `intraspeech evaluate`. The preset holds up to "
        f"{_KEPT_FRAMES} of the lessons' frames for each word, so sharing it shares those.",
    }
    parent = agent.origin.card if agent.origin else None
    return model_card(folder.resolve().name, "Agent", summary, sections, parent=parent)
