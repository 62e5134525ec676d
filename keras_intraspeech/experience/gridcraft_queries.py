"""Random Gridcraft states with a query and its true answer, from which perception learns."""

import numpy as np

from keras_intraspeech.data.batching import SteppedBatches
from keras_intraspeech.experience.gridcraft import QUERY_SIZES, SIGNS, SOURCES, SUBJECTS
from keras_intraspeech.experience.seeds import world_seeds
from keras_intraspeech.programs.syntax import COMPARISONS
from keras_intraspeech.worlds.gridcraft import ITEMS, Worlds

_MOST_MOVED = 12


def labeled_queries(rng: np.random.Generator, count: int) -> dict[str, np.ndarray]:
    """Returns `Worlds.observe`'s arrays, with `"query"` `[N, 4]` and `"answer"` `[N]`."""
    worlds, rows = Worlds.draw(rng, count), np.arange(count)
    _pile_up(rng, worlds[: count // 4])
    source = rng.integers(len(SOURCES), size=count)
    is_test, item = source == SOURCES.index("is_there"), rng.integers(len(ITEMS), size=count)
    subject = np.where(is_test, rng.integers(len(SUBJECTS), size=count), item - len(ITEMS))
    subject %= len(SUBJECTS)
    on_map, held = worlds.counts()[rows, 1 + subject], worlds.inventory[rows, item]
    true = np.where(source == SOURCES.index("agent"), held, on_map)
    # The hard numbers are those near the true count.
    near = np.clip(true + rng.integers(-1, 2, count), 0, QUERY_SIZES[-1] - 1)
    number = np.where(rng.random(count) < 0.6, near, rng.integers(QUERY_SIZES[-1], size=count))
    sign, number = rng.integers(1, len(SIGNS), count) * ~is_test, number * ~is_test
    answers = np.array([true > 0, *(compare(true, number) for compare in COMPARISONS.values())])
    query = np.stack([source, subject, sign, number], axis=1).astype(np.int32)
    return {**worlds.observe(), "query": query, "answer": answers[sign, rows].astype(np.float32)}


class QueryBatches(SteppedBatches):
    """Fresh `labeled_queries` at each training step."""

    def __init__(self, batch_size: int = 256, steps_per_epoch: int = 200, seed: int = 0) -> None:
        super().__init__(steps_per_epoch, seed)
        self.batch_size = batch_size

    def batch(self, step: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(world_seeds("train", "captions", self.seed)[step])
        return labeled_queries(rng, self.spread.rounded_up(self.batch_size))


def _pile_up(rng: np.random.Generator, worlds: Worlds) -> None:
    """Adds what long programs lead to: full hands, and heaps where the agent stands."""
    rows, (x, y) = np.arange(len(worlds)), worlds.position.T
    held, heaped = rng.integers(_MOST_MOVED, size=(2, *worlds.inventory.shape), dtype=np.uint8)
    worlds.inventory[:] += held
    worlds.cells[rows, y, x, -len(ITEMS) :] += heaped
