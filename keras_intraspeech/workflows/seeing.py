"""The part of a lesson that changes how an agent acts: where it sees each taught word's thing."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from keras_intraspeech.data import jitter
from keras_intraspeech.models import Agent
from keras_intraspeech.models.agent.grounded import LEVELS
from keras_intraspeech.presets.keepsakes import Keepsakes
from keras_intraspeech.training.agents.lesson import Pointed, Sight, least_change
from keras_intraspeech.workflows.lessons import names_beside, names_in
from keras_intraspeech.worlds import world_of

_VIEWS = 160
"""The fewest that a word is fitted to. Its frames are cropped and shrunk to make so many."""
_NOISE = 14
"""Neighbouring pixels that differ by less than so many levels are taken to be of one face."""
_HINT_SPAN = 10.0
"""The log-odds below its best patch at which a name rules a patch out."""
_COLOR_HINT, _COLOR_MARGIN = 0.3, 3.0
"""How much a wrong colour counts against a patch, and the log-odds by which the right one leads."""


def sees_tiles(agent: Agent) -> bool:
    """Says whether each patch of its trunk is one tile of the frame, seen alone."""
    return tuple(agent.backbone.trunk.sizes["blocks"]) == (0,)


def augment_for(agent: Agent, **changes: Any) -> Any:
    """Returns `jitter` with those arguments. A trunk that sees tiles needs them left in place."""
    if sees_tiles(agent):
        return lambda frames, rng: frames
    # Toys stand at any angle. In another world, a mirrored arrow may have another name.
    return partial(jitter, mirror=_is_of_toyhouse(agent), **changes)


def as_frames(agent: Agent, pictures: list[Any]) -> np.ndarray:
    """Returns a lesson's pictures as the agent's world would have drawn them, as nearly as it can.

    Toyhouse has hard edges and flat faces. A word would be fitted to the soft edges of a resized
    picture, or to a JPEG's faint noise, and then miss its thing in the house.
    """
    frames = agent.preprocessor.images(pictures)
    for index, picture in enumerate(pictures if _is_of_toyhouse(agent) else ()):
        (hard,) = agent.preprocessor.pixels([picture], smooth=False)
        is_file = isinstance(picture, str | os.PathLike)
        if (is_file and not str(picture).lower().endswith(".png")) or (hard != frames[index]).any():
            frames[index] = _flattened(hard)
    return frames


def _flattened(frame: np.ndarray) -> np.ndarray:
    """Averages each pixel with those nearby that have nearly its colour, which spares edges."""
    x = frame.astype(np.float32)
    for _ in range(3):
        padded = np.pad(x, ((2, 2), (2, 2), (0, 0)), "edge")
        near = np.lib.stride_tricks.sliding_window_view(padded, x.shape)[:, :, 0]
        is_alike = abs(near - x).max(axis=-1, keepdims=True) < _NOISE
        x = (near * is_alike).sum(axis=(0, 1)) / is_alike.sum(axis=(0, 1))
    return np.rint(x).astype(np.uint8)


def _is_of_toyhouse(agent: Agent) -> bool:
    return world_of(agent.backbone.config["num_moves"], agent.preprocessor.image_size) == "toyhouse"


def mentions(agent: Agent, captions: list[str], words: list[str]) -> np.ndarray:
    """Says which of the words each caption uses, as `[N, W]`."""
    found = (names_in(text, words, agent.preprocessor.tokenizer.stop_words) for text in captions)
    return np.array([[word in names for word in words] for names in found], bool)


def learn_to_see(
    agent: Agent,
    kept: Keepsakes,
    free: np.ndarray,
    unsure: np.ndarray,
    seed: int,
    tell: Callable[[float], None],
) -> None:
    """Fits every taught word's row afresh, so that later things are told from earlier ones.

    The frames `free` show none of the things, and `unsure` may. `tell` hears the share done.
    """
    backbone, named = agent.backbone, mentions(agent, kept.captions, kept.words)

    def seen(frames: np.ndarray, stream: int, **changes: float) -> np.ndarray:
        frames = augment_for(agent, **changes)(frames, np.random.default_rng([seed, stream]))
        return agent.features(frames)[..., : backbone.trunk.output_dim] / np.float32(LEVELS)

    scenes = np.concatenate([free, kept.frames[~named.any(axis=1)], unsure])
    is_free = np.arange(len(scenes)) < len(scenes) - len(unsure)
    sight = Sight(seen(scenes, 0, shrink=0.3, wear=0.1), is_free, backbone.trunk.grid)
    rows, things, sources = np.vstack(backbone.speech.naming_head.get_weights()).T, [], []
    colors, said = _Colors(agent), []
    for index, (word, column) in enumerate(zip(kept.words, named.T, strict=True), 1):
        sources.append(np.resize(np.flatnonzero(column), max(_VIEWS, 4 * column.sum())))
        views = seen(kept.frames[sources[-1]], index, zoom=0.3, shrink=0.45)
        captions = [kept.captions[source] for source in sources[-1]]
        said.append(colors.said(word, captions))
        hints = colors.hints(views, said[-1])
        things.append(_find(agent, sight, word, captions, views, sources[-1], rows, hints))
        tell(index / len(kept.words) / 2)
    windows, named_in = np.concatenate([t.windows for t in things]), named[np.concatenate(sources)]
    tokens = agent.preprocessor.text(kept.words)[:, 0]
    known = rows[np.setdiff1d(backbone.config["names"], tokens).astype(int)]
    kept_colors = sight.most_named(known)
    for index, (token, thing) in enumerate(zip(tokens, things, strict=True)):
        others = windows[~named_in[:, index]]
        others = others[:: 1 + len(others) // 1000]
        rows[token] = sight.fit(thing, others, known if len(known) else rows, named[:, index].sum())
        colors.fit(thing.seen_by(rows[token]), said[index], kept_colors)
        tell(0.5 + index / len(tokens) / 2)
    backbone.speech.naming_head.set_weights([rows[:, :-1].T, rows[:, -1]])
    backbone.config["names"] = sorted({*backbone.config["names"], *tokens.tolist()})


def _find(
    agent: Agent,
    sight: Sight,
    word: str,
    captions: list[str],
    views: np.ndarray,
    sources: np.ndarray,
    rows: np.ndarray,
    color_hints: np.ndarray,
) -> Pointed:
    """Finds a word's thing, and attends to the known names beside the word, as in "a purple key".

    If the agent sees those in nearly every view, they point at the thing. Otherwise they do not yet
    fit it: it is nothing that has another name, and their `rows` are widened until they do.
    """
    names = [name for name in agent.names if name != word]
    beside = np.array([np.isin(names, [*names_beside(word, text, names)]) for text in captions])
    if not beside.any():
        return sight.point(views, color_hints, sources)
    tokens = agent.preprocessor.text(names)[:, 0]
    odds = views @ rows[tokens, :-1].T + rows[tokens, -1]
    is_new_to_them = np.mean(odds.max(axis=1)[beside] > -_HINT_SPAN / 2) < 0.8
    if is_new_to_them:
        odds -= 3 * _HINT_SPAN * ((odds > -1) & ~beside[:, None]).any(axis=2, keepdims=True)
    hints = np.clip((odds - odds.max(axis=1, keepdims=True)) / _HINT_SPAN, -1, 0)
    thing = sight.point(views, (hints * beside[:, None]).sum(axis=2), sources)
    for token, is_said in zip(tokens, beside.T, strict=True):
        if is_new_to_them and is_said.any():
            rows[token] = sight.widen(rows[token], thing, is_said)
    return thing


class _Colors:
    """The colours that an agent reads where it sees a name. Only a stepwise one lists any."""

    def __init__(self, agent: Agent) -> None:
        self.head = agent.backbone.speech.modifier_head
        self.tokens = np.array(agent.backbone.config.get("modifiers", []), int)
        self.words = agent.preprocessor.tokenizer.decode(self.tokens[:, None])
        self.rows = np.vstack(self.head.get_weights()).T

    def said(self, word: str, captions: list[str]) -> np.ndarray:
        """Says which colour each caption gives a word's thing, as `[N, C]`."""
        beside = (names_beside(word, text, self.words) for text in captions)
        return np.array([[color in own for color in self.words] for own in beside], bool)

    def hints(self, views: np.ndarray, said: np.ndarray) -> np.ndarray:
        """Counts against patches of another colour, so that a tomato's name is not on its stalk."""
        if not said.any():
            return np.zeros(views.shape[:2], np.float32)
        shares = special.softmax(self._odds(views), axis=2)
        return _COLOR_HINT * ((shares - 1) * said[:, None]).sum(axis=2)

    def fit(self, seen: np.ndarray, said: np.ndarray, others: np.ndarray) -> None:
        """Makes a thing's features `[N, D]` read as its captions say, and `others` as before."""
        if said.any():
            odds = self._odds(seen)
            rival = np.where(said, -1e3, odds).max(axis=1, keepdims=True)
            wanted = said * np.maximum(rival + _COLOR_MARGIN - odds, 0)
            is_told = said.any(axis=1)
            self.rows[self.tokens] += least_change(seen[is_told], wanted[is_told], others).T
            self.head.set_weights([self.rows[:, :-1].T, self.rows[:, -1]])

    def _odds(self, features: np.ndarray) -> np.ndarray:
        return features @ self.rows[self.tokens, :-1].T + self.rows[self.tokens, -1]
