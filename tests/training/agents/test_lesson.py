"""A row of the naming head, fitted to features in which each thing is one direction."""

import numpy as np
import pytest

from keras_intraspeech.training.agents.lesson import Sight

GRID, WIDTH = (6, 6), 16
THING, COMMON, RIVAL = 0, 1, 2


def frames(seed, count, *things):
    """Returns noisy features, and where each of the things was put in each."""
    rng = np.random.default_rng(seed)
    features = rng.normal(0, 0.3, (count, 36, WIDTH)).astype(np.float32)
    places = np.stack([rng.permutation([0, 3, 18, 21, 35]) for _ in range(count)])
    others = rng.integers(3, WIDTH, count)
    for column, thing in enumerate([*things, others]):
        features[np.arange(count), places[:, column], thing] += 4
    return features, places


def odds(row, thing):
    features, places = frames(9, 50, thing)
    return features[np.arange(50), places[:, 0]] @ row[:-1] + row[-1]


NO_WINDOWS = np.zeros((0, 9, WIDTH), np.float32)


def fitted(scenes, is_free, views, hints=None, others=NO_WINDOWS):
    sight = Sight(scenes, np.full(len(scenes), is_free), GRID)
    hints = np.zeros(views.shape[:2]) if hints is None else hints
    known = np.column_stack([2 * np.eye(WIDTH)[3:], np.full(WIDTH - 3, -8)]).astype(np.float32)
    return sight.fit(sight.point(views, hints, np.arange(len(views))), others, known, len(views))


@pytest.mark.parametrize("is_free", [True, False])
def test_a_name_settles_on_what_the_lesson_shows_and_the_scenes_seldom_do(is_free):
    scenes = frames(0, 200, COMMON)[0]
    if not is_free:
        scenes[:60] = frames(1, 60, THING, COMMON)[0]
    row = fitted(scenes, is_free, frames(2, 10, THING, COMMON)[0])
    assert np.median(odds(row, THING)) > -1 and odds(row, COMMON).max() < -3


def test_a_hint_chooses_between_two_things_that_always_come_together():
    views, places = frames(2, 10, THING, RIVAL)
    for column, (meant, other) in enumerate([(THING, RIVAL), (RIVAL, THING)]):
        hints = -1.0 * (np.arange(36) != places[:, column, None])
        row = fitted(frames(0, 200, COMMON)[0], True, views, hints)
        assert odds(row, meant).min() > odds(row, other).max()


def test_another_taught_thing_speaks_against_a_name():
    arguments = frames(0, 200, COMMON)[0], True, frames(2, 10, THING)[0]
    alike = frames(3, 10, THING)[0]
    alike[..., RIVAL] += alike[..., THING] * (alike[..., THING] > 2)
    alone, told = fitted(*arguments), fitted(*arguments, others=alike)
    assert (alike @ told[:-1] + told[-1]).max() < -1 < (alike @ alone[:-1] + alone[-1]).max()


def test_a_known_name_is_widened_to_a_new_thing_and_keeps_its_other_meanings():
    sight = Sight(frames(0, 200, COMMON)[0], np.full(200, True), GRID)
    views = frames(2, 160, THING)[0]
    thing = sight.point(views, np.zeros(views.shape[:2]), np.arange(160))
    row = np.append(2 * np.eye(WIDTH)[COMMON], -8)
    wider = sight.widen(row, thing, np.full(160, True))
    assert np.median(odds(row, THING)) < -7 and np.median(odds(wider, THING)) > -3
    assert np.median(odds(wider, COMMON)) > -1 and np.median(odds(wider, RIVAL)) < -7
    assert np.array_equal(sight.widen(row, thing, np.full(160, False)), row)
