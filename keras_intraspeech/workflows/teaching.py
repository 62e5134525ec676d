"""Teaching a grounded agent new words from captioned frames, without any demonstration."""

import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import keras
import numpy as np

from keras_intraspeech.checks import check_counts
from keras_intraspeech.data import images_in, mix
from keras_intraspeech.data.text import words_of
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.scenes import toyhouse_views, wandering_views
from keras_intraspeech.files import WriteError, reserving, writing
from keras_intraspeech.models import Agent
from keras_intraspeech.presets import model_card
from keras_intraspeech.presets.keepsakes import KEPT_SCENES, Keepsakes
from keras_intraspeech.recipes.job import decaying_optimizer, hardware
from keras_intraspeech.training import SentenceTrainer
from keras_intraspeech.workflows.lessons import (
    check_taught_folder,
    definitions_for,
    new_words,
    read_pairs,
)
from keras_intraspeech.workflows.seeing import as_frames, augment_for, learn_to_see, mentions
from keras_intraspeech.worlds import world_of
from keras_intraspeech.worlds.toyhouse import KINDS, ToyhouseEnv

STEPS = 150
MAX_WORDS = 100
MAX_FRAMES = 50_000
MAX_TOKENS = 200
"""Of a caption. A word that the agent does not know takes a token for each letter."""
KEPT_FRAMES = 150
"""Of each taught word, the latest. The word is fitted to these, and the preset keeps them."""
SCENES = 2000
"""The most frames that are taken from each source of counter-examples."""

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
    env: gymnasium.Env | None = None,
    words: Iterable[str] | None = None,
    objects: Any = None,
    image_column: str | None = None,
    text_column: str | None = None,
    seed: int = 0,
    steps: int | None = None,
    verbose: int = 1,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    on_progress: Callable[[float], None] | None = None,
    overwrite: bool = False,
) -> Taught:
    """Teaches an agent to speak of new things, and so to act on them in every task.

    Each word gets a row in the naming head, and the decoder learns to say it. Only speech changes.
    All input is checked before training starts.

    Args:
        lesson: A folder of captioned frames, or `(images, captions)`.
        preset: A grounded agent, or its name or folder. It is left as it is.
        out: A new or empty folder for the taught agent. A second lesson needs another, and the
            first one's agent as its `preset`.
        unlabeled: Frames of the agent's world, as a folder or as images. They show what the words
            do not mean, though some may hold the new things.
        env: That world, in which random moves give such frames. Neither is needed for an agent of
            Toyhouse or BabyAI, nor for one that `train_agent` or an earlier lesson gave its own.
        words: The names to learn. By default, the new nouns that three captions or more use, or
            else the words of earlier lessons that are used again.
        objects: The things' definitions in Toyhouse, which the agent keeps for `evaluate` and the
            playground. By default, those that `render` left in the lesson's folder.
        image_column, text_column: The columns of a folder's caption file, where those are unclear.
        seed: Decides the counter-examples and the order of the data.
        steps: Of training the decoder; 150 by default.
        verbose: 0 prints nothing, 1 a progress bar, and 2 a line for each stage.
        callbacks: Given to the decoder's `keras.Model.fit`.
        on_progress: Is called with the share of the work that is done. It may raise, to stop it.
        overwrite: Replace a preset in `out`.

    Raises:
        NotSaved: If `out` cannot be written after all. The agent is then saved in a temporary
            folder, if that can be done.

    Example:
        >>> kis.teach((images, ["a red zorp"] * 8), steps=1, verbose=0).words
        ['zorp']
    """
    world_seeds("train", seed=seed)
    check_counts(1, steps=(steps := STEPS if steps is None else steps))
    if (folder := None if out is None else Path(out).expanduser()) is not None:
        check_taught_folder(folder, overwrite)
    definitions = definitions_for(lesson, objects)
    pictures, captions = read_pairs(lesson, image_column, text_column)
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
    earlier, stop_words = Keepsakes.unpack(pupil.keepsakes), pupil.preprocessor.tokenizer.stop_words
    words, others = new_words(captions, pupil.names, stop_words, words, earlier.words)
    if len(words) > MAX_WORDS:
        raise ValueError(f"One lesson teaches at most {MAX_WORDS} words, not {len(words):,}.")
    agent, tell = _grown(pupil, words, captions), _Progress(verbose, on_progress)
    kept = _with_lesson(earlier, agent, pictures, captions, words, definitions)
    if others and verbose:
        print(f"Not taken for names: {', '.join(others[:20])}. To choose, use --word or words=.")

    # The weights take four bytes each, and pass through a temporary file.
    room = 10 * agent.backbone.count_params() + len(kept.pack())
    with nullcontext() if folder is None else reserving(folder, room):
        tell(0.0, "Looking at the world")
        keras.utils.set_random_seed(seed)
        free, unsure = _scenes(agent, kept, unlabeled, env, seed)
        agent.keepsakes = replace(kept, scenes=_some(unsure, KEPT_SCENES * (not len(free)))).pack()
        tell(0.15, f"Learning to see: {', '.join(words)}")
        learn_to_see(agent, kept, free, unsure, seed, lambda done: tell(0.25 + 0.2 * done))
        tell(0.45, "Learning to say it")
        counter = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda step, logs: tell(0.7 + 0.3 * step / steps)
        )
        retold = _some(free if len(free) else unsure, 4 * steps)
        _learn_to_say(agent, pupil, kept, retold, steps, seed, [*callbacks, counter])
        tell(1.0)
    taught = Taught(agent, words, folder)
    if folder is not None:
        _save(taught, folder, overwrite, len(captions), len(unlabeled))
    return taught


class _Progress:
    """Shows the share of the work that is done, and what comes next."""

    def __init__(self, verbose: int, listener: Callable[[float], None] | None) -> None:
        self.verbose, self.listener = verbose, listener
        self.bar = keras.utils.Progbar(100, verbose=int(verbose == 1), unit_name="percent")

    def __call__(self, share: float, stage: str = "") -> None:
        if self.listener:
            self.listener(share)
        if stage and self.verbose == 2:
            print(f"{stage} ({1 - share:.0%} left)", flush=True)
        self.bar.update(int(100 * share))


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


def _some(frames: Any, count: int) -> Any:
    """Returns at most so many frames, from all through the others."""
    frames = frames if isinstance(frames, np.ndarray) else list(frames)
    return [
        frames[i * len(frames) // min(count, len(frames))] for i in range(min(count, len(frames)))
    ]


def _with_lesson(
    earlier: Keepsakes,
    agent: Agent,
    pictures: Any,
    captions: list[str],
    words: list[str],
    definitions: list[dict[str, Any]],
) -> Keepsakes:
    """Adds a lesson, and keeps the latest frames of each word, and of none."""
    frames, captions = [*earlier.frames, *pictures], [*earlier.captions, *captions]
    named = mentions(agent, captions, words := list(dict.fromkeys([*earlier.words, *words])))
    columns = *named.T, ~named.any(axis=1)
    latest = {i for column in columns for i in np.flatnonzero(column)[-KEPT_FRAMES:]}
    # Version 1 kept no captions, so there is no telling which word such a frame was of.
    chosen = sorted(latest | {i for i, text in enumerate(earlier.captions) if not text})
    objects = {entry["name"]: entry for entry in (*earlier.objects, *definitions)}
    return replace(
        earlier,
        frames=as_frames(agent, [frames[index] for index in chosen]),
        captions=[captions[index] for index in chosen],
        words=words,
        objects=list(objects.values()),
    )


def _scenes(
    agent: Agent, kept: Keepsakes, unlabeled: Any, env: gymnasium.Env | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns frames that show none of the taught things, and frames that may."""
    unsure, free = [*kept.scenes, *_some(unlabeled, SCENES)], list[np.ndarray]()
    config = agent.backbone.config
    world = world_of(config["num_moves"], config["speech"]["image_size"])
    if env is not None:
        unsure += islice(wandering_views(env, seed), SCENES)
        world = "toyhouse" if isinstance(env.unwrapped, ToyhouseEnv) else None
    if world == "toyhouse" and not len(kept.scenes):
        free += islice(toyhouse_views({*KINDS} - {*agent.names} | {*kept.words}, seed), SCENES)
    elif world == "babyai" and not unsure:
        unsure += islice(wandering_views(gymnasium.make("intraspeech/BabyAI-v0"), seed), SCENES)
    if not free + unsure:
        raise ValueError(
            "This agent holds no frames of its world, which show what a word does not mean. Give "
            "a few hundred with --unlabeled or unlabeled=, or give the environment as env=."
        )
    return agent.preprocessor.images(free), agent.preprocessor.images(unsure)


def _learn_to_say(
    agent: Agent,
    pupil: Agent,
    kept: Keepsakes,
    retold: list[np.ndarray],
    steps: int,
    seed: int,
    callbacks: list[keras.callbacks.Callback],
) -> None:
    """Trains the decoder on the lessons, and on what the untaught `pupil` says of `retold`."""
    captioner = agent.as_captioner()
    retellings = pupil.as_captioner().sample(retold, np.random.default_rng(seed))
    # A sample that ran into the limit is an unfinished sentence.
    limit = captioner.preprocessor.sequence_length
    pairs = [p for p in zip(retold, retellings, strict=True) if _length(agent, p[1]) <= limit]
    lessons = [pair for pair in zip(kept.frames, kept.captions, strict=True) if pair[1]]
    frames, said = zip(*pairs, *lessons * max(1, len(pairs) // 4 // len(lessons)), strict=True)
    trainer = SentenceTrainer(captioner)
    trainer.compile(decaying_optimizer(steps, 3e-3, 0.0))
    data = mix((np.stack(frames), said), None, 32, augment=augment_for(agent), seed=seed)
    trainer.fit(data, steps_per_epoch=steps, verbose=0, callbacks=callbacks)


def _save(taught: Taught, folder: Path, overwrite: bool, captions: int, unlabeled: int) -> None:
    agent = taught.agent
    summary = f"A grounded agent that was taught: {', '.join(taught.words)}."
    sections = {
        "Words": f"It can be told about: {', '.join(agent.names)}.",
        "Training": f"The last lesson had {captions:,} captions and {unlabeled:,} frames without "
        f"captions, and no demonstration. {hardware([agent.compute_dtype])}",
        "Limits": "It has not been scored: use `intraspeech evaluate`. The preset holds up to "
        f"{KEPT_FRAMES} of the lessons' frames for each word, and may hold {KEPT_SCENES} others "
        "and the things' definitions, so sharing it shares those.",
    }
    parent = agent.origin.card if agent.origin else None
    card = model_card(folder.resolve().name, "Agent", summary, sections, parent=parent)
    try:
        # Something else may have been put there during the lesson.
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
