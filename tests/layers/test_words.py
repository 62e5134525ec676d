import keras
import numpy as np

from keras_intraspeech.layers.words import WordListener
from keras_intraspeech.tokens import END

RED, BLUE, BALL, DUCK = 4, 5, 6, 7


def test_a_word_is_sought_where_the_word_before_it_is_true():
    listener = WordListener(8, 4)
    listener.words.assign(5 * np.eye(8, 4, -4))
    listener.truth_bias.assign(-0.5 * (np.arange(8) >= RED))
    red_ball_and_blue_duck = np.float32([[[1, 0, 1, 0], [0, 1, 0, 1]]])
    tokens = np.int32([[RED, END], [BLUE, END]])
    arrays = map(keras.ops.convert_to_tensor, (red_ball_and_blue_duck, tokens))
    after_red, after_blue = keras.ops.convert_to_numpy(listener.evidence(*arrays))
    np.testing.assert_allclose(after_red[0, RED:], np.log(0.5), atol=1e-3)
    assert after_red[1, BALL] > -0.01 and after_red[1, DUCK] < -5
    assert after_blue[1, DUCK] > -0.01 and after_blue[1, BALL] < -5
