import numpy as np
import pytest

from keras_intraspeech.models.agent import diary

FORWARD, RIGHT, BALL, EXIT, RED, BLUE = 0, 1, 7, 8, 20, 21
OWN = diary.Diary([(1, 0), (0, 90)], [2.0], 90)
ROW = np.array([0])


def look(records, *things):
    said = np.zeros((1, diary.REMARKS, 5))
    for place, (name, color) in enumerate(things):
        said[0, place, :3] = name, color, 1
    OWN.write(records, ROW, said)


def walk(records, *moves):
    for move in moves:
        OWN.walk(records, ROW, np.array([move]))
        look(records)


def way_to(records, *wanted, **options):
    """Degrees to the right and metres, or None."""
    sin, cos, distance = OWN.recall(records, np.array([wanted]), EXIT, **options)[0, -9:-6]
    return (
        None
        if sin == cos == 0
        else (round(np.degrees(np.arctan2(sin, cos))), round(np.expm1(distance), 1))
    )


@pytest.fixture
def records():
    look(made := np.zeros(1, diary.FIELDS), (BALL, RED))
    return made


def test_a_thing_is_recalled_from_where_the_agent_now_stands(records):
    assert way_to(records, BALL, 0, 0) == (0, 2)
    walk(records, RIGHT, FORWARD, FORWARD)
    assert way_to(records, BALL, 0, 0) == (-135, 2.8)


def test_only_what_fits_the_words_is_recalled(records):
    walk(records, RIGHT)
    look(records, (BALL, BLUE))
    assert way_to(records, BALL, RED, 0) == (-90, 2)
    assert way_to(records, BALL, RED, 1) == (0, 2)
    assert way_to(records, BALL + 2, 0, 0) is None


def test_later_remarks_outweigh_earlier_ones(records):
    walk(records, RIGHT)
    for _ in range(12):
        look(records, (BALL, RED))
    assert way_to(records, BALL, 0, 0)[0] == 0


def test_a_long_step_does_without_older_pages_and_the_next_has_them_again(records):
    walk(records, RIGHT)
    OWN.begin(records, ROW)
    look(records, (BALL, BLUE))
    assert way_to(records, BALL, RED, 0, patience=2) == (-90, 2)
    walk(records, RIGHT)
    assert way_to(records, BALL, RED, 0, patience=2) is None
    assert way_to(records, BALL, BLUE, 0, patience=2) == (-90, 2)
    OWN.begin(records, ROW)
    assert way_to(records, BALL, RED, 0, patience=2)


def test_the_oldest_page_is_written_over(records):
    walk(records, *[RIGHT] * (diary.PAGES - 1))
    assert way_to(records, BALL, 0, 0)
    walk(records, RIGHT)
    assert way_to(records, BALL, 0, 0) is None


def test_a_doorway_is_unvisited_until_it_is_reached_and_again_in_the_next_step(records):
    def unvisited():
        return OWN.recall(records, np.zeros((1, 3)), EXIT)[0, :-10].reshape(8, -1)[4].sum()

    look(records, (EXIT, 0))
    assert unvisited() > 0.5
    walk(records, FORWARD, FORWARD)
    assert unvisited() == 0
    walk(records, FORWARD, FORWARD)
    assert unvisited() == 0
    OWN.begin(records, ROW)
    assert unvisited() > 0.5


def test_things_of_different_colours_are_tallied_apart(records):
    look(records, (BALL, RED), (BALL, RED + 1))
    tally = np.expm1(OWN.recall(records, np.array([(BALL, 0, 0)]), EXIT)[0, -5:])
    np.testing.assert_allclose(tally, [0, 0, 0, 1, 2])
