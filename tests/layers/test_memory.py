import keras
import numpy as np
from keras import ops

from keras_intraspeech.layers.agent import EpisodeMemory
from tests import tiny

X = np.random.default_rng(0).normal(size=(2, 5, 3)).astype(np.float32)


def test_stepping_and_unrolling_agree_with_a_stacked_lstm():
    memory = EpisodeMemory(3, 4, num_layers=2)
    layers = [keras.layers.LSTM(4, return_sequences=True) for _ in range(2)]
    plain = keras.Sequential([keras.Input((5, 3)), *layers])
    plain.set_weights(memory.get_weights())

    def run(x):
        state, outputs = ops.zeros((2, *memory.state_shape)), []
        for time in range(5):
            output, state = memory.step(x[:, time], state)
            outputs.append(output)
        return plain(x), memory.unroll(x, ops.zeros((2, 5))), ops.stack(outputs, axis=1)

    expected, unrolled, stepped = tiny.compiled(run, X)
    np.testing.assert_allclose(unrolled, expected, atol=1e-6)
    np.testing.assert_allclose(stepped, expected, atol=1e-6)


def test_an_episode_remembers_nothing_of_the_one_packed_before_it():
    memory = EpisodeMemory(3, 4, num_layers=2)
    is_first = np.zeros((2, 5), bool)
    is_first[0, 2] = True

    def run(x):
        return memory.unroll(x, is_first)[:, 2:], memory.unroll(x[:, 2:], ops.zeros((2, 3)))

    packed, alone = tiny.compiled(run, X)
    np.testing.assert_allclose(packed[0], alone[0], atol=1e-6)
    assert np.abs(packed[1] - alone[1]).max() > 1e-3
