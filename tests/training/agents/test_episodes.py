import keras
import numpy as np
import pytest

from keras_intraspeech.training.agents.episodes import read_episodes
from tests import tiny

IMAGES = tiny.pictures(3)[0]
COLUMNS = {
    "observation": {"image": IMAGES, "text": ["go", "gå", "which"]},
    "action": {"move": [2, 1, 0], "text": ["", "red", "blue"]},
    "is_last": [False, False, True],
}
STEPS = [
    {
        "observation": {"image": IMAGES[time], "text": COLUMNS["observation"]["text"][time]},
        "action": {name: column[time] for name, column in COLUMNS["action"].items()},
        "is_last": time == 2,
    }
    for time in range(3)
]


def nested_data_set():
    import tensorflow as tf

    steps = tf.data.Dataset.from_tensor_slices(COLUMNS)
    return tf.data.Dataset.range(1).map(lambda _: {"steps": steps})


def as_tfds_gives_it():
    import tensorflow_datasets as tfds

    return tfds.as_numpy(nested_data_set())


def tensor_columns():
    import tensorflow as tf

    return tf.data.Dataset.from_tensors({"steps": COLUMNS})


FORMS = {
    "a list of steps": lambda: [{"steps": STEPS}],
    "generators": lambda: iter([{"steps": iter(STEPS)}]),
    "no closing step": lambda: [{"steps": STEPS[:2]}],
    "lists of values": lambda: [{"steps": COLUMNS}],
    "a NumPy array for each value": lambda: [{"steps": keras.tree.map_structure(np.array, STEPS)}],
    "a nested tf.data.Dataset": nested_data_set,
    "tfds.as_numpy": as_tfds_gives_it,
    "columns of tensors": tensor_columns,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(form):
    (episode,) = read_episodes(FORMS[form]())
    np.testing.assert_array_equal(episode.images, IMAGES[:2], strict=True)
    assert episode.moves.tolist() == [2, 1]
    assert (episode.instructions, episode.words) == (["go", "gå"], ["", "red"])


@pytest.mark.parametrize("action", [1, np.int64(1), 1.0, np.array([1]), {"move": 1}])
def test_an_action_may_be_just_a_move(action):
    (episode,) = read_episodes([{"steps": [{**STEPS[0], "action": action}]}])
    assert (episode.moves.tolist(), episode.words) == ([1], [""])


def test_episodes_without_an_action_are_skipped():
    assert len(list(read_episodes([{"steps": []}, {"steps": STEPS[2:]}, {"steps": STEPS}]))) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observation": {"image": IMAGES[0]}}, "lacks the field 'text'"),
        ({"observation": IMAGES[0]}, "not laid out as in RLDS"),
        ({"observation": {"image": IMAGES[0], "text": None}}, "text must be a string"),
        ({"observation": {"image": IMAGES[0, :2], "text": ""}}, "same shape"),
        ({"action": 0.7}, "whole number"),
        ({"action": float("nan")}, "whole number"),
        ({"action": "left"}, "whole number"),
        ({"action": np.array([0, 1])}, "whole number"),
    ],
)
def test_a_bad_step_names_its_episode(change, message):
    with pytest.raises(ValueError, match=f"Episode 1 .*{message}"):
        list(read_episodes([{"steps": STEPS}, {"steps": [STEPS[0], STEPS[1] | change]}]))


def test_one_episode_is_not_a_list_of_them():
    with pytest.raises(ValueError, match=r"pass \[episode\]"):
        list(read_episodes({"steps": STEPS}))


def test_an_episode_marked_invalid_is_left_out():
    marked = [{"steps": STEPS, "invalid": True}, {"steps": STEPS[:1], "invalid": np.False_}]
    assert [len(episode.moves) for episode in read_episodes(marked)] == [1]


def test_padding_after_the_last_step_is_not_read():
    (episode,) = read_episodes([{"steps": [*STEPS, STEPS[0], STEPS[0]]}])
    assert episode.moves.tolist() == [2, 1]
