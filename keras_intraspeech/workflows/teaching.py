"""Teaching a grounded agent new words from captioned frames, without any demonstration."""

import io
import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_intraspeech.checks import check_counts
from keras_intraspeech.data import images_in, jitter, mix, read_lesson
from keras_intraspeech.data.text import plain_texts, words_of
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import shows, stack
from keras_intraspeech.experience.variety import varied_frames
from keras_intraspeech.files import WriteError, reserving, writing
from keras_intraspeech.models import Agent, Captioner
from keras_intraspeech.presets import model_card
from keras_intraspeech.recipes.job import decaying_optimizer, hardware
from keras_intraspeech.recipes.scoring import check_plays_toyhouse
from keras_intraspeech.tokens import PAD
from keras_intraspeech.training import SentenceTrainer
from keras_intraspeech.training.agents.lesson import Examples, LessonBatches, LessonTrainer
from keras_intraspeech.workflows.lessons import check_taught_folder, names_in, new_words
from keras_intraspeech.worlds.toyhouse import KINDS

STEPS = 1200
MAX_WORDS = 100
MAX_FRAMES = 50_000
MAX_TOKENS = 200
"""Of a caption. A word that the agent does not know takes a token for each letter."""
_KEPT_FRAMES = 150
"""Of each new word, in the preset, so that a later lesson can rehearse it."""
_SURE, _SURELY_NOT = 1.0, -4.0

Folder = str | os.PathLike[str]


class Taught(NamedTuple):
    """The taught agent, its new words, and the folder in which it was saved, if any."""

    agent: Agent
    words: list[str]
    preset: Path | None


class NotSaved(WriteError):
    """The agent was taught, but could not be saved where asked. `taught` holds it."""

    taught: Taught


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
    overwrite: bool = False,
) -> Taught:
    """Teaches an agent to speak of new things, and so to act on them in every task.

    Only its speech is trained. It rehearses Toyhouse's own toys and its earlier lessons, in its
    own words. All input is checked before training starts.

    Args:
        lesson: A folder of captioned frames, or `(images, captions)`. A caption should name
            every new thing that is clearly in its frame.
        preset: A grounded agent, or its name or folder. It is left as it is.
        out: A new or empty folder for the taught agent. A second lesson needs another, and the
            first one's agent as its `preset`.
        unlabeled: More frames, without captions: a folder, or images. The agent looks for the new
            things in them, and learns from those that it is sure of.
        words: The names to learn. By default, the new nouns that three captions or more use.
        image_column, text_column: The columns of a folder's caption file, where those are unclear.
        seed: Decides the rehearsal and the order of the data.
        steps: Of training the trunk; 1,200 by default.
        verbose, callbacks: Given to `keras.Model.fit`, for each of its four stages.
        overwrite: Replace a preset in `out`.

    Raises:
        NotSaved: If `out` cannot be written after all. The agent is then saved in a temporary
            folder, if that can be done.

    Example:
        >>> kis.teach((images, ["a red zorp"] * 8), steps=1, verbose=0).words
        ['zorp']
    """
    steps, seeds = STEPS if steps is None else steps, world_seeds("train", "frames", seed)
    check_counts(1, steps=steps)
    if (folder := None if out is None else Path(out).expanduser()) is not None:
        check_taught_folder(folder, overwrite)
    if isinstance(lesson, str | os.PathLike):
        lesson = read_lesson(lesson, image_column, text_column)
    # As a list, the captions go by position. A pandas Series would go by its index.
    pictures, captions = lesson[0], plain_texts(lesson[1])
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
    check_plays_toyhouse(pupil)
    words, others = new_words(captions, pupil.names, pupil.preprocessor.tokenizer.stop_words, words)
    if len(words) > MAX_WORDS:
        raise ValueError(f"One lesson teaches at most {MAX_WORDS} words, not {len(words):,}.")
    images, unlabeled = (pupil.preprocessor.images(frames) for frames in (pictures, unlabeled))
    keras.utils.set_random_seed(seed)
    agent = _grown(pupil, words, captions)
    examples, remembered = _examples(agent, images, captions, words), _remembered(pupil)
    shown = {i for column in examples.named.T for i in np.flatnonzero(column)[:_KEPT_FRAMES]}
    kept = np.concatenate([remembered, images[sorted(shown)]])
    np.savez_compressed(packed := io.BytesIO(), frames=kept)
    agent.keepsakes = packed.getvalue()

    def tell(message: str) -> None:
        if verbose:
            print(message, flush=True)

    # The weights take four bytes each, and pass through a temporary file.
    room = 10 * agent.backbone.count_params() + len(agent.keepsakes)
    with nullcontext() if folder is None else reserving(folder, room):
        if others:
            tell(f"Not taken for names: {', '.join(others[:20])}. To choose, use --word or words=.")
        tell(f"Learning to see: {', '.join(words)}")
        strange = set(KINDS) - set(pupil.names)
        views = (frame for frame in varied_frames(seeds) if not shows(frame, strange))
        rehearsal = pupil.preprocessor.images(stack(views, 8 + 6 * min(steps, 2000))[0])
        options = dict(verbose=verbose, callbacks=callbacks)
        _learn_to_see(
            agent, words, examples, unlabeled, rehearsal, remembered, steps, seed, options
        )
        tell("Learning to say it")
        retold = np.concatenate([rehearsal[: 2 * steps], remembered])
        _learn_to_say(agent, pupil, images, captions, retold, 1 + steps // 4, seed, options)
    taught = Taught(agent, words, folder)
    if folder is not None:
        _save(taught, folder, overwrite, len(captions), len(unlabeled))
    return taught


def _grown(pupil: Agent, words: list[str], captions: list[str]) -> Agent:
    """Returns a copy with a token for each word, whose speech has room for every caption."""
    agent = pupil.with_words(words)
    longest = max(captions, key=lambda caption: _length(agent, caption))
    if (length := _length(agent, longest)) > MAX_TOKENS:
        raise ValueError(
            f"The caption that begins {longest[:60]!r} takes {length:,} tokens, and the limit is "
            f"{MAX_TOKENS}. Shorten it: a word that the agent does not know is spelled in letters."
        )
    speech = agent.backbone.config["speech"]
    if length <= speech["sequence_length"]:
        return agent
    agent.backbone.config["speech"] = {**speech, "sequence_length": length}
    return agent.with_words([])


def _length(agent: Agent, caption: str) -> int:
    """Counts a caption's tokens, with the end token and without punctuation."""
    return agent.preprocessor.tokenizer.count(" ".join(words_of(caption))) + 1


def _examples(agent: Agent, images: np.ndarray, captions: list[str], words: list[str]) -> Examples:
    preprocessor = agent.as_captioner().preprocessor
    stop_words = preprocessor.tokenizer.stop_words
    mentions = [names_in(caption, words, stop_words) for caption in captions]
    named = np.array([[word in found for word in words] for found in mentions], np.int32)
    before = preprocessor.text(found.get(word, "") for found in mentions for word in words)
    return Examples(images, named, np.where(named, before[:, 0].reshape(named.shape), PAD))


def _learn_to_see(
    agent: Agent,
    words: list[str],
    examples: Examples,
    unlabeled: np.ndarray,
    rehearsal: np.ndarray,
    remembered: np.ndarray,
    steps: int,
    seed: int,
    options: dict[str, Any],
) -> None:
    """Trains the trunk in three parts. The later two add its own finds and its own mistakes."""

    def absent(frames: np.ndarray) -> Examples:
        return Examples.uncaptioned(frames, np.zeros((len(frames), len(words))))

    captioner, config = agent.as_captioner(), agent.backbone.config
    names = agent.preprocessor.text(words)[:, 0].tolist()
    trainer = LessonTrainer(captioner, names, config["names"], seed=seed)
    trainer.compile(decaying_optimizer(steps, 5e-3, 0.0))
    for part in range(3):
        trainer.conclude()
        found = _recognised(captioner, unlabeled[: len(unlabeled) * (part > 0)], names)
        mistaken = _most_like(captioner, rehearsal, names) if part else rehearsal
        without = [(absent(rehearsal), 10), (absent(mistaken), 10), (absent(remembered), 6)]
        share = 8 if len(found.images) else 0
        batches = LessonBatches([(examples, 20 - share), (found, share), *without], 3 * seed + part)
        if count := (steps + part) // 3:
            trainer.fit(batches, steps_per_epoch=count, **options)
    trainer.conclude()
    config["names"] = sorted([*config["names"], *names])


def _learn_to_say(
    agent: Agent,
    pupil: Agent,
    images: np.ndarray,
    captions: list[str],
    retold: np.ndarray,
    steps: int,
    seed: int,
    options: dict[str, Any],
) -> None:
    """Trains the decoder on the lesson, and on what the untaught `pupil` says of `retold`."""
    captioner = agent.as_captioner()
    retellings = pupil.as_captioner().sample(retold, np.random.default_rng(seed))
    # A sample that ran into the limit is an unfinished sentence.
    limit = captioner.preprocessor.sequence_length
    whole = [index for index, text in enumerate(retellings) if _length(agent, text) <= limit]
    repeats = np.resize(np.arange(len(images)), max(len(images), len(retold) // 5)).tolist()
    said = [*(retellings[index] for index in whole), *(captions[index] for index in repeats)]
    frames = np.concatenate([retold[whole], images[repeats]])
    trainer = SentenceTrainer(captioner)
    trainer.compile(decaying_optimizer(steps, 2e-3, 0.0))
    data = mix((frames, said), None, 32, augment=jitter, seed=seed)
    trainer.fit(data, steps_per_epoch=steps, **options)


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
    frames = np.load(io.BytesIO(agent.keepsakes))["frames"] if agent.keepsakes else []
    return agent.preprocessor.images(frames)


def _save(taught: Taught, folder: Path, overwrite: bool, captions: int, unlabeled: int) -> None:
    agent = taught.agent
    summary = f"A grounded Toyhouse agent that was taught: {', '.join(taught.words)}."
    sections = {
        "Words": f"It can be told about: {', '.join(agent.names)}.",
        "Training": f"The last lesson had {captions:,} captions and {unlabeled:,} frames without "
        f"captions, and no demonstration. {hardware([agent.compute_dtype])}",
        "Limits": "It has not been scored: use `intraspeech evaluate`. The preset holds up to "
        f"{_KEPT_FRAMES} of the lessons' frames for each word, so sharing it shares those.",
    }
    parent = agent.origin.card if agent.origin else None
    card = model_card(folder.resolve().name, "Agent", summary, sections, parent=parent)
    try:
        # Training took minutes, in which something else may have been put there.
        check_taught_folder(folder, overwrite)
        with writing(folder):
            agent.save_to_preset(folder, card=card, description=summary)
    except (OSError, ValueError) as error:
        spare: Path | None
        try:
            spare = Path(tempfile.mkdtemp(prefix="intraspeech-taught-"))
            agent.save_to_preset(spare, card=card, description=summary)
            fate = f"The taught agent is in {spare} instead: move it from there."
        except OSError:
            spare, fate = None, "The temporary folder cannot take the taught agent either."
        failure = NotSaved(f"{error} {fate}")
        failure.taught = taught._replace(preset=spare)
        raise failure from error
