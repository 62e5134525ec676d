"""What an agent has said of each place, and what it recalls from that.

It is given no position. It reckons one from its own moves, and puts each thing that it names at a
distance that depends only on how low in the frame it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

PAGES, REMARKS = 400, 8
"""The frames that are remembered, and the most things that are said of one."""
REMARK = [(name, "f4") for name in ("name", "modifier", "weight", "x", "z", "nearest", "thing")]
"""`nearest` is how close the agent has come to that place during the present step.

Remarks that it takes to be about one `thing` have the same number there.
"""
FIELDS: list[Any] = [
    ("pose", "f4", 3),
    ("written", "f4"),
    ("began", "f4"),
    ("blocked", "f4"),
    ("trail", "f4", (PAGES, 3)),
    ("remarks", REMARK, (PAGES, REMARKS)),
]
"""Of one episode's record. `written` counts the frames, and `began` those before this step.

`blocked` counts the latest moves that changed nothing.
"""

_BEARINGS, _RINGS = 12, np.array([0.4, 1.2, 2.2, 4.0, 7.0])
_CHANNELS = 8
_TALLIED = 5
RECALL_DIM = _CHANNELS * _BEARINGS * len(_RINGS) + 5 + _TALLIED
_GAZE, _VISITED = 2.0, 1.3  # Metres.
_APART, _DRIFT = 1.2, 0.4
"""Metres between two things' remarks, and how many more for each metre between their viewpoints."""
_FADING = 0.35
"""How much each later remark about a thing discounts an earlier one, since it may have moved."""


@dataclass(frozen=True)
class Diary:
    """Works on an array of records that have `FIELDS`, in place.

    Attributes:
        motions: For each move, the metres forward and the degrees to the right that it should take.
        ranges: For each row of patches, the metres to a thing that shows there.
        field_of_view: Degrees from the frame's left edge to its right.
    """

    motions: Sequence[Sequence[float]]
    ranges: Sequence[float]
    field_of_view: float

    def walk(self, records: np.ndarray, rows: np.ndarray, moves: np.ndarray) -> None:
        """Reckons that these rows have each made a move."""
        x, z, heading = records["pose"][rows].T
        forward, turn = np.array(self.motions)[moves].T
        heading += np.radians(turn)
        x, z = x + forward * np.sin(heading), z + forward * np.cos(heading)
        records["pose"][rows] = np.stack([x, z, heading], axis=1)

    def write(self, records: np.ndarray, rows: np.ndarray, said: np.ndarray) -> None:
        """Notes `[N, REMARKS, 5]`: name, modifier, weight, row, and side from -1 to 1."""
        pose, page = records["pose"][rows], records["written"][rows].astype(int) % PAGES
        records["trail"][rows, page] = pose
        records["written"][rows] += 1
        name, modifier, weight, row, side = np.moveaxis(said, 2, 0)
        ahead = np.take(self.ranges, row.astype(int))
        across = ahead * side * np.tan(np.radians(self.field_of_view / 2))
        sin, cos = np.sin(pose[:, 2:]), np.cos(pose[:, 2:])
        x, z = pose[:, :1] + ahead * sin + across * cos, pose[:, 1:2] + ahead * cos - across * sin
        trail, is_fresh = records["trail"][rows, None], _pages(records)[1][rows, None]
        gaps = np.hypot(x[..., None] - trail[..., 0], z[..., None] - trail[..., 1])
        nearest = np.where(is_fresh, gaps, 99).min(axis=2)
        fields = name, modifier, weight, x, z, nearest, 0
        for (field, _), values in zip(REMARK, fields, strict=True):
            records["remarks"][field][rows, page] = values

    def begin(self, records: np.ndarray, rows: np.ndarray) -> None:
        """Starts a new step, in which no place has been visited yet."""
        records["began"][rows] = np.maximum(records["written"][rows] - 1, 0)
        records["remarks"]["nearest"][rows] = 99

    def recall(
        self, records: np.ndarray, wanted: np.ndarray, exit: int, patience: float = np.inf
    ) -> np.ndarray:
        """Returns `[N, RECALL_DIM]`: maps round the agent, of its path and of what it has said.

        Args:
            records: Those of N episodes.
            wanted: `[N, 3]`: a name, a modifier or 0, and whether the thing must lack that.
            exit: The name of a way out of a room.
            patience: The frames of one step, after which the pages of earlier steps are left out.
        """
        (is_written, is_fresh), pose = _pages(records), records["pose"]
        is_written &= is_fresh | (records["written"] - records["began"] <= patience)[:, None]
        maps = np.zeros((_CHANNELS, len(records), _BEARINGS * len(_RINGS)))

        rows, pages = np.nonzero(is_written)
        (x, z, heading), fresh = records["trail"][rows, pages].T, is_fresh[rows, pages]
        maps[:2] = _polar(pose, rows, x, z, [np.ones_like(x), fresh])
        gaze = x + _GAZE * np.sin(heading), z + _GAZE * np.cos(heading)
        maps[2] = _polar(pose, rows[fresh], gaze[0][fresh], gaze[1][fresh], [1])[0]

        remarks = records["remarks"]
        is_wanted = remarks["name"] == wanted[:, :1, None]
        is_read = (is_wanted | (remarks["name"] == exit)) & is_written[..., None]
        rows, pages, places = np.nonzero(is_read & (remarks["weight"] > 0))
        found, (_, modifier, negated) = remarks[rows, pages, places], wanted[rows].T
        x, z, weight = found["x"], found["z"], found["weight"]
        nearest = np.minimum(found["nearest"], np.hypot(x - pose[rows, 0], z - pose[rows, 1]))
        remarks["nearest"][rows, pages, places] = nearest
        fits = (modifier == 0) | ((found["modifier"] == modifier) != negated)
        own, exits = (
            weight * (is_wanted[rows, pages, places] & fits),
            weight * (found["name"] == exit),
        )
        latest = own * np.exp(-_FADING * _later(records, rows, pages, own))
        unvisited = np.clip(nearest - _VISITED + 0.5, 0, 1)
        weights = [exits, exits * unvisited, 2 * latest, 2 * latest * unvisited]
        maps[3:] = _polar(pose, rows, x, z, [*weights, own * is_fresh[rows, pages]])

        total, east, north = (
            np.bincount(rows, latest * each, len(records))
            for each in (1, x - pose[rows, 0], z - pose[rows, 1])
        )
        angle, sure = np.arctan2(east, north) - pose[:, 2], np.minimum(total, 1)
        distance = np.log1p(np.hypot(east, north) / (total + 1e-3))
        way = sure[:, None] * np.stack([2 * np.sin(angle), 2 * np.cos(angle), distance], axis=1)
        elapsed = np.log1p((records["written"] - records["began"]) / 12)
        counted = (own > 0) & is_fresh[rows, pages]
        tally = np.log1p(_tally(records, rows[counted], pages[counted], places[counted]))
        blocked = 2 * np.log1p(records["blocked"])
        return np.column_stack([*np.log1p(maps), blocked, way, elapsed, tally])


def _tally(records: np.ndarray, rows: np.ndarray, pages: Any, places: Any) -> np.ndarray:
    """Sorts remarks into things, and returns the weight of each row's clearest, in rising order.

    A remark of the latest page is about the nearest earlier one that has the same modifier.
    """
    found, stood = records["remarks"][rows, pages, places], records["trail"][rows, pages]
    if (is_new := _ages(records)[rows, pages] == 0).any():

        def gaps(x: np.ndarray, z: np.ndarray) -> np.ndarray:
            return np.hypot(x[is_new, None] - x, z[is_new, None] - z)

        slack = _APART + _DRIFT * np.minimum(gaps(stood[:, 0], stood[:, 1]), 4)
        is_alike = found["modifier"][is_new, None] == found["modifier"]
        is_alike &= (rows[is_new, None] == rows) & ~is_new
        apart = np.where(is_alike, gaps(found["x"], found["z"]) / slack, np.inf)
        same, own = found["thing"][apart.argmin(axis=1)], (pages * REMARKS + places)[is_new]
        found["thing"][is_new] = np.where(apart.min(axis=1) < 1, same, own)
        records["remarks"][rows, pages, places] = found
    things, thing = np.unique(found["thing"], return_inverse=True)
    tally = np.zeros((len(records), _TALLIED + len(things)))
    np.add.at(tally, (rows, thing), found["weight"])
    return np.sort(tally, axis=1)[:, -_TALLIED:]


def _ages(records: np.ndarray) -> np.ndarray:
    return (records["written"][:, None].astype(int) - 1 - np.arange(PAGES)) % PAGES


def _pages(records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Says which pages have been written: at all, and during the present step."""
    ages, written = _ages(records), records["written"][:, None]
    return ages < written, ages < written - records["began"][:, None]


def _later(records: np.ndarray, rows: np.ndarray, pages: np.ndarray, weights: Any) -> np.ndarray:
    """Sums for each remark the weights of those on later pages."""
    ages, by_age = _ages(records)[rows, pages], np.zeros((len(records), PAGES))
    np.add.at(by_age, (rows, ages), weights)
    return (np.cumsum(by_age, axis=1) - by_age)[rows, ages]


def _polar(pose: np.ndarray, rows: np.ndarray, x: Any, z: Any, weights: list[Any]) -> np.ndarray:
    """Shares out points among the nearest bearings and rings round each row's pose."""
    x, z, cells = x - pose[rows, 0], z - pose[rows, 1], _BEARINGS * len(_RINGS)
    distance = np.hypot(x, z)
    # Where the agent stands has no bearing of its own.
    turns = np.where(distance < 1e-3, 0.5, (np.arctan2(x, z) - pose[rows, 2]) / (2 * np.pi))
    bearing, round_share = np.divmod(turns * _BEARINGS, 1)
    ring, out_share = np.divmod(np.interp(distance, _RINGS, np.arange(len(_RINGS))) * 0.9999, 1)
    sides = np.array([[0], [1]])
    places = rows * cells + ((bearing + sides) % _BEARINGS * len(_RINGS))[:, None] + ring + sides
    shares = np.abs(1 - sides - round_share)[:, None] * np.abs(1 - sides - out_share)
    places = places.astype(int).ravel()
    sums = [np.bincount(places, (shares * w).ravel(), len(pose) * cells) for w in weights]
    return np.reshape(sums, (len(weights), len(pose), cells))
