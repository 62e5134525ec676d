import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.training.agents.episode_batches import EpisodeBatches
from tests import tiny

LENGTHS = [1, 5, 2, 9, 3, 4, 1]


def batches_of(episodes, agent, captioner=None, batch_size=100):
    narrated = kis.AgentTrainer(agent, captioner).narrate(episodes)
    return EpisodeBatches(narrated, batch_size, 5, 8, 16, 0.0, 0)


@pytest.fixture(scope="module")
def episodes():
    """Each step has a move of its own, which also gives the colour of its frame."""
    steps = [
        {"observation": {"image": image, "text": "go"}, "action": move}
        for move, image in enumerate(tiny.pictures(sum(LENGTHS))[0])
    ]
    ends = np.cumsum(LENGTHS)
    return [{"steps": steps[end - n : end]} for end, n in zip(ends, LENGTHS, strict=True)]


@pytest.fixture(scope="module")
def agent():
    return tiny.model("Agent", num_moves=sum(LENGTHS), image_size=(8, 12))


def test_packing_keeps_every_step_once_and_in_order(episodes, agent):
    batch = batches_of(episodes, agent)[0]
    moves, is_first = batch["moves"][batch["mask"]], batch["is_first"][batch["mask"]]
    assert sorted(moves) == list(range(sum(LENGTHS)))
    assert (np.diff(moves)[~is_first[1:]] == 1).all()
    assert batch["is_first"][:, 0].all()
    # The episode of nine steps is cut after five.
    assert sorted(moves[is_first]) == [0, 1, 6, 8, 13, 17, 20, 24]
    np.testing.assert_array_equal(batch["frames"][batch["mask"]], tiny.pictures(25)[0][moves])


def test_speech_targets_are_the_captioners_words_for_that_frame(episodes, agent):
    batch = batches_of(episodes, agent, tiny.trained("Captioner"))[0]
    described = batch["moves"].ravel()[batch["caption_steps"]]
    assert batch["mask"].ravel()[batch["caption_steps"]].all()
    truths = np.array(tiny.pictures(25)[1])
    assert np.mean(truths[described] == tiny.TOKENIZER.decode(batch["captions"])) > 0.8
