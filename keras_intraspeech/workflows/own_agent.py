"""A grounded agent for the user's own world, from its demonstrations and some captions."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import gymnasium
import keras
import numpy as np

from keras_intraspeech.checks import check_counts
from keras_intraspeech.data import Tokenizer, mix
from keras_intraspeech.data.stickers import with_stickers
from keras_intraspeech.data.text import named_tokens, words_of
from keras_intraspeech.experience.scenes import moves_of, wandering_views
from keras_intraspeech.files import check_output
from keras_intraspeech.models import Agent, Captioner
from keras_intraspeech.presets import check_destination, is_preset, model_card
from keras_intraspeech.presets.keepsakes import KEPT_SCENES, Keepsakes
from keras_intraspeech.recipes.job import decaying_optimizer, hardware
from keras_intraspeech.training import AgentTrainer, NamingTrainer, SentenceTrainer
from keras_intraspeech.training.agents.episodes import read_episodes
from keras_intraspeech.training.speech.strangers import StrangerTrainer
from keras_intraspeech.workflows.lessons import read_pairs
from keras_intraspeech.workflows.seeing import augment_for, sees_tiles

_PATCHES_ACROSS, _MOST_PATCHES, _MOST_TILES = 8, 400, 200
_BATCH_FRAMES, _LONGEST_ROW = 288, 256
_SPARE_TOKENS = 8
"""Room for instructions that are longer than any demonstrated one."""
_STRANGERS, _STICKERED = [f"#{number}" for number in range(200)], 8000
"""A trunk that has named only a few kinds of thing could not tell a new one from those."""
_SUMMARY = "A grounded agent, which can be taught new words."


def trunk_for(frames: np.ndarray) -> dict[str, Any]:
    """Returns the sizes of a trunk for frames `[N, H, W, 3]`, with patches as large as a thing.

    If the frames repeat a few square tiles, each is a patch, and is seen alone: a trunk that saw
    its neighbours would put a name on the wrong tile, and outlines would make a tile look different
    beside each. Otherwise there are about eight across.
    """
    height, width = size = frames.shape[1:3]

    def distinct(side: int) -> int:
        tiles = frames.reshape(-1, side, width // side, side * 3).swapaxes(1, 2)
        return len({tile.tobytes() for tile in tiles.reshape(-1, side, side * 3)})

    least = max(3, math.ceil(math.sqrt(height * width / _MOST_PATCHES)))
    sides = [s for s in range(least, min(size) // 3 + 1) if height % s == width % s == 0]
    if sides and distinct(side := min(sides, key=distinct)) <= _MOST_TILES:
        return dict(image_size=size, channels=(48,), strides=(side,), blocks=(0,))
    stride = 2 ** max(round(math.log2(max(min(size) / _PATCHES_ACROSS, least))), 1)
    sizes = dict(channels=(32, 64), strides=(stride // 2, 2), blocks=(0, 1))
    return dict(sizes, image_size=size, outlines=True)


def train_agent(
    env: gymnasium.Env,
    demonstrations: Iterable[Any],
    captions: str | os.PathLike[str] | tuple[Any, Sequence[str]],
    out: str | os.PathLike[str] | None = None,
    *,
    stop_words: Iterable[str] | None = None,
    steps: int = 2000,
    seed: int = 0,
    verbose: int = 1,
    overwrite: bool = False,
) -> Agent:
    """Trains speech on the captions, and then a policy that acts on where speech sees things.

    Every size is worked out from the frames and the texts. The agent can then be taught new words.

    Args:
        env: It gives the size of a frame and the number of moves. The agent keeps 500 frames of
            random play in it, for later lessons.
        demonstrations: Episodes, as `kis.record_episodes` returns them.
        captions: A folder of captioned frames, or `(images, captions)`.
        out: A folder for the agent, which must not hold a model.
        stop_words: The captions' words that name nothing in view. By default, common English ones.
        steps: Of training the policy. Speech takes about as many, or up to twice.
        seed: Decides the first weights and the order of the data.
        verbose: As in `keras.Model.fit`.
        overwrite: Replace a preset in `out`.
    """
    check_counts(1, steps=steps)
    if (folder := None if out is None else Path(out).expanduser()) is not None:
        check_destination(folder)
        is_free = not is_preset(folder)
        check_output(
            folder, lambda _: is_free, overwrite, (), "holds a model", "Choose a new folder"
        )
    (images, said), moves = read_pairs(captions), int(moves_of(env).n)
    scenes = np.stack(list(islice(wandering_views(env, seed), KEPT_SCENES)))
    episodes = list(demonstrations) if isinstance(demonstrations, Iterator) else demonstrations
    texts, lengths = set[str](), []
    for episode in read_episodes(episodes, moves):
        texts.update(episode.instructions, episode.words)
        lengths.append(len(episode.moves))
    if not lengths:
        raise ValueError("There is no episode with an action to learn from.")

    keras.utils.set_random_seed(seed)
    agent = _new_agent(said, sorted(texts), stop_words, trunk := trunk_for(scenes), moves)
    agent.keepsakes = Keepsakes(scenes=scenes).pack()
    speech, augment = agent.as_captioner(), augment_for(agent, shrink=0.3)
    labeled = mix((images, said), None, 64, augment=augment, seed=seed)

    def fit(what: str, trainer: Any, data: Any, share: float, rate: float, **options: Any) -> None:
        if verbose:
            print(f"Learning {what}", flush=True)
        trainer.compile(decaying_optimizer(count := math.ceil(share * steps), rate, 0.1))
        trainer.fit(data, steps_per_epoch=count, verbose=verbose, **options)

    if sees_tiles(agent):
        fit("to name things (1 of 3)", NamingTrainer(speech), labeled, 0.6, 1e-2)
    else:
        namer, side = StrangerTrainer(speech, _STRANGERS, seed=seed), math.prod(trunk["strides"])
        frames, bare = agent.preprocessor.images(images), [" ".join(words_of(t)) for t in said]
        count, rng = max(len(said), _STICKERED), np.random.default_rng(seed)
        pasted = with_stickers(frames, bare, _STRANGERS, count, side, rng)
        fit("to name things (1 of 3)", namer, namer.batches(*pasted, 64, augment), 1.5, 1e-2)
    fit("to write captions (2 of 3)", SentenceTrainer(speech), labeled, 0.2, 4e-3)
    # Frozen speech keeps its meaning, and lets each frame's features be computed once.
    agent.backbone.speech.trainable = False
    row = min(max(*lengths, 16), _LONGEST_ROW)
    cloning = AgentTrainer(agent, reference_weight=0.1, unroll_length=row, seed=seed)
    fit("to act (3 of 3)", cloning, episodes, 1, 4e-3, batch_size=math.ceil(_BATCH_FRAMES / row))
    agent.backbone.speech.trainable = True
    if folder is not None:
        sections = {
            "Words": f"It can be told about: {', '.join(agent.names)}.",
            "Training": f"It learned from {len(said):,} captions and {len(lengths):,} "
            f"demonstrations, for {steps:,} steps. {hardware([agent.compute_dtype])}",
            "Limits": f"It has not been scored. The preset holds {KEPT_SCENES} frames of its "
            "world, so sharing it shares those.",
        }
        card = model_card(folder.resolve().name, "Agent", _SUMMARY, sections)
        agent.save_to_preset(folder, card=card, description=_SUMMARY)
    return agent


def _new_agent(
    captions: list[str],
    texts: list[str],
    stop_words: Iterable[str] | None,
    trunk: dict[str, Any],
    moves: int,
) -> Agent:
    words = {word for text in {*captions, *texts} for word in words_of(text)}
    tokenizer = Tokenizer.from_words(words, stop_words)
    length, longest = (1 + max(map(tokenizer.count, t), default=0) for t in (captions, texts))
    sizes: dict[str, Any] = dict(trunk, sequence_length=max(length, 2), num_layers=1)
    captioner = Captioner.from_tokenizer(tokenizer, **sizes)
    names = named_tokens(tokenizer, captioner.preprocessor.text(captions))
    slots = np.isin(tokenizer.encode(texts, longest), names).sum(axis=1).max()
    if not slots:
        raise ValueError(
            "No instruction uses a name from the captions, so the agent could learn no word from "
            "them. Caption the things that the instructions speak of, and check stop_words."
        )
    sizes = dict(names=names, slots=min(int(slots), 4), sequence_length=longest + _SPARE_TOKENS)
    return Agent.from_captioner(captioner, num_moves=moves, veils=True, **sizes)
