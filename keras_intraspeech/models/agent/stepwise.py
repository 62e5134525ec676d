"""The stepwise agent's networks: a restater, and a grounded policy for one step at a time."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_intraspeech.layers import Linear, Tensor
from keras_intraspeech.layers.agent import MAP_CHANNELS
from keras_intraspeech.layers.restater import SAID_LENGTH, Restater
from keras_intraspeech.models.agent import diary
from keras_intraspeech.models.agent.grounded import GroundedBackbone
from keras_intraspeech.models.agent.networks import merged
from keras_intraspeech.tokens import END, PAD, UNKNOWN

_RECALLED, _SURROUNDS = 96, 48
_FAINT, _CLEAR = -4.0, -1.5
"""Log-odds of being named, between which a remark's weight grows from 0 to 1."""


@keras.saving.register_keras_serializable(package="keras_intraspeech")
class StepwiseBackbone(GroundedBackbone):
    """A grounded agent that first says an order again in steps, and keeps a diary of what it sees.

    A step is a few words that end in any name, as "lift red ball" does. The policy gets the maps of
    that thing and of the way out, the step's other words, and what the diary recalls. That follows
    a frame's patches as further rows of its features.

    Args:
        vocabulary_size, num_moves, **kwargs: See `GroundedBackbone`.
        words: Those that the `Restater` knows by heart, with the likeliest first.
        synonyms: Maps a word or two to the one that is known.
        landmarks: The names that the policy may know by heart. All others read alike.
        modifiers: The words that can narrow a name down, such as colours.
        salience: Pairs of a name and what the diary adds to its log-odds, which depend on how
            often captions trouble to name it.
        negation, exit: The tokens of "not", and of the name of a way out.
        nameless: The steps that end in no name.
        uses: Maps a name to how the steps about it may begin. Any step may be about the others.
        rest: The move that does nothing.
        body: The arguments of `Diary`.
    """

    more_inputs, veiled_slots = _RECALLED + _SURROUNDS, 1

    def __init__(
        self,
        vocabulary_size: int,
        num_moves: int,
        words: Sequence[str],
        synonyms: Mapping[str, str],
        landmarks: Sequence[int],
        modifiers: Sequence[int],
        salience: Sequence[Sequence[float]],
        negation: int,
        exit: int,
        nameless: Sequence[str],
        rest: int,
        body: Mapping[str, Any],
        uses: Mapping[str, Sequence[str]] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocabulary_size, num_moves, **kwargs)
        self.config |= dict(words=words, synonyms=synonyms, landmarks=landmarks)
        self.config |= dict(modifiers=modifiers, negation=negation, exit=exit, body=body)
        self.config |= dict(nameless=nameless, rest=rest, salience=salience, uses=uses or {})
        self.restater = Restater(len(words), dtype=self.dtype_policy)
        self._width = self.trunk.output_dim + 12
        self._recall_rows = math.ceil(diary.RECALL_DIM / self._width)
        self.recaller = Linear(
            self._recall_rows * self._width, _RECALLED, activation="relu", dtype=self.dtype_policy
        )

        self.surrounds = Linear(
            2 * self._width, _SURROUNDS, activation="relu", dtype=self.dtype_policy
        )

    @property
    def record_type(self) -> np.dtype:
        """Lays out one episode's state, whose first two numbers are one more than the last move.

        The second is cleared once the diary has it. `view` and `heard` are checksums of the last
        frame and text, and `at` is the number of the plan's present step.
        """
        fields: list[Any] = [(name, "f4") for name in ("move", "unreckoned", "view", "heard", "at")]
        fields += [("plan", "f4", 2 * SAID_LENGTH), ("memory", "f4", self.memory.state_shape)]
        return np.dtype(fields + diary.FIELDS)

    @property
    def state_shape(self) -> tuple[int, ...]:
        return (self.record_type.itemsize // 4,)

    def after_moves(self, state: Any, moves: Any) -> Any:
        state[:, :2] = np.asarray(moves)[:, None] + 1
        return state

    def remarks(self, features: Tensor) -> Tensor:
        """Returns the clearest things in a frame, as `Diary.write` takes them."""
        names, colors = (np.array(self.config[key], np.int32) for key in ("names", "modifiers"))
        sight, (rows, columns) = ops.cast(self._sight(features), "float32"), self.trunk.grid
        shifts = sum(np.float32(shift) * (names == name) for name, shift in self.config["salience"])
        odds = ops.exp(ops.minimum(self.speech.word_logits(sight, names) + shifts, 20.0))
        odds = ops.reshape(odds, (-1, rows, columns, len(names)))
        around = 9 * ops.average_pool(ops.pad(odds, ((0, 0), (1, 1), (1, 1), (0, 0))), 3, (1, 1))
        is_peak = odds >= ops.max_pool(odds, 5, (1, 1), "same")
        peaks = ops.reshape(ops.where(is_peak, around, 0.0), (-1, rows * columns * len(names)))
        best, places = ops.top_k(peaks, diary.REMARKS)
        patches = places // len(names)
        seen = ops.matmul(ops.one_hot(patches, rows * columns), sight)
        before = ops.take(self.speech.modifier_head(seen), colors, axis=-1)
        fields = (
            ops.take(names, places % len(names)),
            ops.take(colors, ops.argmax(before, axis=-1)),
            ops.clip((ops.log(best + 1e-9) - _FAINT) / (_CLEAR - _FAINT), 0, 1),
            patches // columns,
            (ops.cast(patches % columns, "float32") + 0.5) * (2 / columns) - 1,
        )
        return ops.stack([ops.cast(field, "float32") for field in fields], axis=-1)

    def with_recall(self, frames: np.ndarray, recalled: np.ndarray) -> np.ndarray:
        """Adds what `Diary.recall` gave to the features that `compress` did."""
        rows = np.zeros((len(frames), self._recall_rows, self._width), np.int8)
        rows.reshape(len(frames), -1)[:, : diary.RECALL_DIM] = np.clip(
            np.rint(16 * recalled), -127, 127
        )
        return np.concatenate([frames, rows], axis=1)

    def sought(self, steps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns each step's last word, its modifier or else 0, and whether that is negated."""
        last = ops.sum(steps * ops.cast(ops.equal(ops.roll(steps, -1, 1), END), "int32"), axis=1)
        modifier = ops.max(ops.where(self._among(steps, "modifiers"), steps, 0), axis=1)
        return last, modifier, ops.any(ops.equal(steps, self.config["negation"]), axis=1)

    def follow(self, features: Tensor, batch: dict[str, Tensor]) -> Tensor:
        steps, moves = merged(batch["instructions"]), merged(batch["previous_moves"])
        summaries = self._summary(features, steps, moves)
        summaries = ops.reshape(summaries, (-1, batch["is_first"].shape[1], summaries.shape[-1]))
        return ops.concatenate([summaries, self.memory.unroll(summaries, batch["is_first"])], -1)

    def attempt(
        self, features: Tensor, steps: Tensor, previous_moves: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Returns one moment's core, and the LSTM's next state."""
        summary = self._summary(features, steps, previous_moves)
        remembered, memory = self.memory.step(summary, memory)
        return ops.concatenate([summary, remembered], axis=-1), memory

    def match_map(self, features: Tensor, tokens: Tensor) -> Tensor:
        maps = self._step_maps(self._patches(features), tokens)[:, :, 0]
        return ops.reshape(ops.swapaxes(maps, 1, 2), (-1, 2, *self.trunk.grid))

    def _new_reader(self) -> Any:
        size, width = self.config["vocabulary_size"], self.config["text_dim"]
        table = keras.layers.Embedding(size, width, "zeros", dtype=self.dtype_policy, name="words")
        table.build()
        return table

    def _patches(self, features: Tensor) -> Tensor:
        return features[:, : math.prod(self.trunk.grid)]

    def _sight(self, features: Tensor) -> Tensor:
        is_whole = features.shape[1] > math.prod(self.trunk.grid)
        return super()._sight(self._patches(features) if is_whole else features)

    def _among(self, tokens: Tensor, key: str) -> Tensor:
        return ops.any(ops.equal(tokens[..., None], np.array(self.config[key], np.int32)), axis=-1)

    def _step_maps(self, patches: Tensor, steps: Tensor) -> Tensor:
        name, modifier, negated = self.sought(steps)
        words = ops.stack([name, ops.full_like(name, self.config["exit"])], axis=1)
        maps = self._maps(patches, words, ops.eye(2)[None])
        colors, head = np.array(self.config["modifiers"], np.int32), self.speech.modifier_head
        kernel = ops.pad(ops.take(head.kernel, colors, axis=1), ((0, 12), (0, 0)))
        logits = ops.matmul(
            ops.reshape(patches, (-1, self._width)), ops.cast(kernel, patches.dtype)
        )
        odds = ops.softmax(ops.cast(logits, "float32") + ops.take(head.bias, colors))
        fits = ops.not_equal(ops.equal(modifier[:, None], colors), negated[:, None])
        fits = ops.cast(ops.logical_or(fits, ops.equal(modifier, 0)[:, None]), "float32")
        share = ops.matmul(ops.reshape(odds, (-1, patches.shape[1], len(colors))), fits[..., None])
        shares = ops.stop_gradient(ops.concatenate([share, ops.ones_like(share)], axis=-1))
        return ops.reshape(maps * shares[:, :, None], (-1, patches.shape[1], MAP_CHANNELS, 2))

    def _summary(self, features: Tensor, steps: Tensor, previous_moves: Tensor) -> Tensor:
        is_last = ops.logical_and(
            ops.equal(ops.roll(steps, -1, 1), END), self._among(steps, "names")
        )
        is_hidden = ops.logical_and(is_last, ops.logical_not(self._among(steps, "landmarks")))
        heard = ops.where(is_hidden, UNKNOWN, steps)
        is_read = ops.logical_not(self._among(steps, "modifiers"))
        is_read &= ops.not_equal(steps, self.config["negation"]) & ops.not_equal(steps, PAD)
        counts = ops.sum(ops.one_hot(ops.where(is_read, heard, -1), self.reader.input_dim), axis=1)
        request = ops.cast(ops.matmul(counts, 8 * self.reader.embeddings), self.compute_dtype)
        patches = self._patches(features)
        recalled = ops.reshape(features[:, patches.shape[1] :], (-1, self.recaller.input_dim))
        maps = self._step_maps(patches, steps)
        more = self.recaller(recalled), self.surrounds(self._beneath(patches, maps[:, :, 0, 0]))
        return self._summarise(patches, maps, request, previous_moves, *more)

    def _beneath(self, patches: Tensor, found: Tensor) -> Tensor:
        """Returns the features one row and two rows under what is found, which show its place."""
        focus, columns = ops.square(found), self.trunk.grid[1]
        focus = focus / (ops.sum(focus, axis=1, keepdims=True) + 1e-2)
        lower = [ops.pad(focus[:, :-n], ((0, 0), (n, 0))) for n in (columns, 2 * columns)]
        seen = ops.matmul(ops.cast(ops.stack(lower, axis=1), patches.dtype), patches)
        return ops.reshape(seen, (-1, 2 * self._width))
