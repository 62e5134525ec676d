"""Fitting a name's row of the naming head to a few frames, on the features of a frozen trunk.

A row is a hundred or so numbers, so a solver in NumPy finds it sooner than a graph is traced.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, optimize, special

_NAMED, _UNNAMED, _OTHERWISE_NAMED = 10.0, 1000.0, 20.0
"""For each caption, the weights of its frame, of a scene, and of a frame of another taught thing.

They give a new name about the odds that the captioner's own have, which a policy has learned on.
"""
_MOST_WEIGHED = 30
"""Captions, past which the row's prior fades no further."""
_PERHAPS_UNNAMED = 200.0
"""The weight of a scene that may show the thing."""
_BREADTH = 3.0
"""How much more widely a new row may vary than the known ones do."""
_RIDGE, _EXEMPLARS, _SLACK = 0.5, 100, 0.05
_PROPOSERS, _JUDGES, _OUTSIDERS = 10, 40, 100
"""Views whose patches are tried as the thing, views that vote on them, and scenes that do."""
_HARDEST, _ROUNDS, _MOST_NAMED = 8000, 3, 5000


class Sight:
    """A world's scenes as a trunk sees them, against which a new thing stands out.

    Args:
        scenes: Features `[N, P, D]`.
        is_free: `[N]`, true of those that are known to show no thing that is being taught.
        grid: The rows and columns of the patches.
    """

    def __init__(self, scenes: np.ndarray, is_free: np.ndarray, grid: tuple[int, int]) -> None:
        self.grid = grid
        self.patches = scenes.reshape(-1, scenes.shape[-1])
        self.is_free = np.repeat(is_free, scenes.shape[1])
        self.costs = np.where(self.is_free, _UNNAMED, _PERHAPS_UNNAMED) / len(scenes)
        sample = self.patches[:: 1 + len(self.patches) // 40_000]
        self._mean, spread = sample.mean(axis=0), np.cov(sample.T)
        spread += (_RIDGE * np.trace(spread) / len(spread) + 1e-6) * np.eye(len(spread))
        self._whitening = np.linalg.inv(np.linalg.cholesky(spread)).T.astype(np.float32)
        self.directions = self._directions(scenes)

    def point(self, views: np.ndarray, hints: np.ndarray, sources: np.ndarray) -> "Pointed":
        """Finds the thing that all `views` `[N, P, D]` show, and that few scenes do.

        No caption says where its thing is. Left to a gradient, a name can settle on a wall.
        `hints` `[N, P]` run from -1, where the caption rules a patch out, to 0. `sources` `[N]` say
        which frame each view was made from.
        """
        own, rows = self._directions(views), np.arange(len(views))
        judges, outsiders = _evenly(rows, _JUDGES), _evenly(self.directions, _OUTSIDERS)
        guesses = _evenly(own, _PROPOSERS).reshape(-1, own.shape[-1])
        for count in (40, 10, 1):
            inside = _products(own[judges], guesses) + hints[judges, :, None]
            merit = inside.max(axis=1).mean(0) - _products(outsiders, guesses).max(axis=1).mean(0)
            places = inside.argmax(axis=1)[:, np.argsort(-merit)[:count]]
            guesses = _unit(own[judges[:, None], places].mean(axis=0))
        places = (own @ guesses[0] + hints).argmax(axis=1)
        down, across = np.unravel_index(places[:, None], self.grid)
        steps = np.mgrid[-1:2, -1:2].reshape(2, 9)
        around = np.ravel_multi_index((down + steps[0], across + steps[1]), self.grid, "clip")
        exemplars, sources = _evenly(own[rows, places], _EXEMPLARS), _evenly(sources, _EXEMPLARS)
        likeness = np.median((exemplars @ exemplars.T * (sources[:, None] != sources)).max(axis=1))
        return Pointed(views[rows[:, None], around], exemplars, float(likeness))

    def fit(
        self, thing: "Pointed", others: np.ndarray, known: np.ndarray, captions: int
    ) -> np.ndarray:
        """Returns the weights `[D + 1]`, with the bias last, of the log-odds of a name at a patch.

        Args:
            thing: Where the name is right.
            others: `[N, P, D]`: patches of lessons' views at which it is wrong.
            known: `[W, D + 1]`: the rows of other names, which the new one is expected to be like.
            captions: How many the name has.
        """
        mean, scale = known.mean(axis=0), _BREADTH * np.sqrt(max(known.var(axis=0).mean(), 0.01))
        weight, near = min(captions, _MOST_WEIGHED), others.reshape(-1, others.shape[-1])
        odds, is_against = self._likeness(thing)
        is_used, row = np.arange(len(is_against)) % 67 == 0, mean
        for _ in range(_ROUNDS):
            is_used[np.argsort(np.where(is_against, -odds, np.inf))[:_HARDEST]] = True
            far, costs = self.patches[is_used & is_against], self.costs[is_used & is_against]
            costs = np.append(costs, [_OTHERWISE_NAMED / max(len(others), 1)] * len(near))
            costs = np.float32(weight) * costs.astype(np.float32)
            data = thing.windows, _NAMED * weight, np.concatenate([far, near]), costs, mean, scale
            found = optimize.minimize(
                _surprise, (row - mean) / scale, data, "L-BFGS-B", True, options={"maxiter": 60}
            )
            row = (mean + scale * found.x).astype(np.float32)
            odds = self.patches @ row[:-1]
        return row

    def widen(self, row: np.ndarray, thing: "Pointed", is_right: np.ndarray) -> np.ndarray:
        """Returns a known name's row, which now also fits a thing in the views that `is_right`.

        Its odds change as little as they can at the thing's other views, and in the scenes.
        """
        others = _evenly(self.patches[self._likeness(thing)[1]], 40_000)
        seen = thing.windows[:, 4]
        wanted = is_right * np.maximum(-seen @ row[:-1] - row[-1], 0)
        return row + least_change(seen, wanted, others)

    def most_named(self, rows: np.ndarray) -> np.ndarray:
        """Returns the features of the scenes' patches that any of these names' rows fits best."""
        odds = (self.patches @ rows[:, :-1].T + rows[:, -1]).max(axis=1, initial=-np.inf)
        return self.patches[np.argsort(-odds)[:_MOST_NAMED]]

    def _likeness(self, thing: "Pointed") -> tuple[np.ndarray, np.ndarray]:
        """Returns how like a thing each patch of the scenes is, and whether it is surely not it."""
        likeness = _products(self.directions, thing.exemplars).max(axis=-1).ravel()
        is_alike = (likeness > thing.likeness - _SLACK).reshape(-1, *self.grid)
        return likeness, self.is_free | ~ndimage.maximum_filter(is_alike, (1, 3, 3)).ravel()

    def _directions(self, features: np.ndarray) -> np.ndarray:
        return _unit(_products(features - self._mean, self._whitening.T))


class Pointed(NamedTuple):
    """A thing that was found in some views.

    Attributes:
        windows: `[N, 9, D]`: the features of the patches around it.
        exemplars: The directions of some of its middle patches.
        likeness: How near each of those usually is to the nearest from another frame.
    """

    windows: np.ndarray
    exemplars: np.ndarray
    likeness: float

    def seen_by(self, row: np.ndarray) -> np.ndarray:
        """Returns each view's features `[N, D]`, from where a name's row finds the thing."""
        focus = special.softmax(self.windows @ row[:-1], axis=1)
        return (focus[..., None] * self.windows).sum(axis=1)


def least_change(seen: np.ndarray, wanted: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Returns weights `[D + 1, ...]` that give about `wanted` at `seen`, and 0 at `others`."""
    x = np.pad(np.vstack([seen, others]), ((0, 0), (0, 1)), constant_values=1)
    return np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x[: len(seen)].T @ wanted)


def _surprise(
    offset: np.ndarray,
    windows: np.ndarray,
    weight: float,
    against: np.ndarray,
    costs: np.ndarray,
    mean: np.ndarray,
    scale: float,
) -> tuple[float, np.ndarray]:
    """Returns the naming loss, with a Gaussian prior on the row, and its gradient."""
    row = (mean + scale * offset).astype(np.float32)
    inside, outside = (
        _products(windows, row[None, :-1])[..., 0] + row[-1],
        against @ row[:-1] + row[-1],
    )
    named = special.logsumexp(inside, axis=1, keepdims=True)
    pull = (-weight / len(windows) * special.expit(-named) * np.exp(inside - named)).ravel()
    push = costs * special.expit(outside)
    slope = pull @ windows.reshape(len(pull), -1) + push @ against
    loss = weight * np.logaddexp(0, -named).mean() + costs @ np.logaddexp(0, outside)
    return loss + offset @ offset / 2, scale * np.append(slope, pull.sum() + push.sum()) + offset


def _products(features: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    flat = features.reshape(-1, features.shape[-1]) @ vectors.T
    return flat.reshape(*features.shape[:-1], len(vectors))


def _unit(x: np.ndarray) -> np.ndarray:
    return x / (np.linalg.norm(x, axis=-1, keepdims=True) + 1e-6)


def _evenly(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]
