import math

import pytest

from keras_intraspeech.evaluation import Share


@pytest.mark.parametrize(("hits", "total"), [(1, 2), (3, 10), (81, 263), (199, 200)])
def test_the_bounds_are_where_the_score_test_starts_to_reject(hits, total):
    low, high = Share(hits, total).interval
    scores = [(hits / total - p) / math.sqrt(p * (1 - p) / total) for p in (low, high)]
    assert scores == pytest.approx([1.959964, -1.959964])


def test_the_bounds_reach_the_ends_exactly():
    for total in range(1, 300):
        assert (Share(0, total).interval[0], Share(total, total).interval[1]) == (0, 1)
    assert Share(0, 20).interval[1] == pytest.approx(3.8415 / 23.8415, abs=1e-5)


def test_with_nothing_counted_nothing_is_known():
    assert Share(0, 0).as_dict() == {"value": 0, "low": 0, "high": 1, "count": 0}


def test_it_prints_with_its_interval():
    assert str(Share(3, 10)) == "0.30 (0.11 to 0.60)"
