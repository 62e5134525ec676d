import itertools

import keras
import numpy as np
import pytest
from keras import ops

from keras_intraspeech.layers.text import TextDecoder, WordEmbedding
from keras_intraspeech.objectives.likelihood import log_likelihood, written_mask
from keras_intraspeech.tokens import END, PAD, START
from tests import tiny

VOCABULARY, LENGTH, WIDTH = 5, 3, 8
RNG = np.random.default_rng(0)
MEMORY = RNG.normal(0, 2, (2, 4, WIDTH)).astype(np.float32)
OFFSET = RNG.normal(size=(6, 1, WIDTH)).astype(np.float32)
TOKENS = RNG.integers(VOCABULARY, size=(6, LENGTH), dtype=np.int32)


def make_decoder(cross=True):
    keras.utils.set_random_seed(0)
    return TextDecoder(WordEmbedding(VOCABULARY, LENGTH, WIDTH), 2, 2, 8, cross)


@pytest.fixture(scope="module")
def decoder():
    return make_decoder()


@pytest.mark.parametrize("given", [(), (MEMORY, OFFSET)], ids=["alone", "memory and offset"])
def test_the_cache_agrees_with_the_full_pass(given):
    decoder = make_decoder(cross=bool(given))

    def both(tokens, *given):
        step, cache = decoder.begin(len(TOKENS), LENGTH, *given)
        previous, steps = ops.full((len(TOKENS),), START, "int32"), []
        for position in range(LENGTH):
            logits, cache = step(previous, ops.convert_to_tensor(position), cache)
            previous = tokens[:, position]
            steps.append(logits)
        return ops.stack(steps, axis=1), decoder.logits(tokens, *given)

    np.testing.assert_allclose(*tiny.compiled(both, TOKENS, *given), atol=1e-5)


def test_a_token_is_predicted_from_earlier_ones_only(decoder):
    tokens = np.int32([[3, 3, 3], [3, 4, 3]])
    first, second = tiny.compiled(decoder.logits, tokens, MEMORY[:1])
    np.testing.assert_allclose(first[:2], second[:2], atol=1e-6)
    assert np.abs(first[2] - second[2]).max() > 0.01


def test_greedy_writing_takes_the_likeliest_token(decoder):
    def write(memory, offset):
        tokens = decoder.write(len(OFFSET), LENGTH, memory, offset)
        return tokens, decoder.logits(tokens, memory, offset), written_mask(tokens)

    tokens, logits, written = tiny.compiled(write, MEMORY, OFFSET)
    assert len(np.unique(tokens, axis=0)) > 1
    np.testing.assert_array_equal(tokens, np.where(written, logits.argmax(axis=-1), PAD))


def test_samples_follow_each_memorys_distribution(decoder):
    rows = itertools.product(range(VOCABULARY), repeat=LENGTH)
    texts = np.int32([row for row in rows if END not in row or not any(row[row.index(END) + 1 :])])
    count = 10_000

    def draw(memory, noise, texts):
        exact = log_likelihood(decoder.logits(texts, memory), texts)
        return decoder.write(2 * count, LENGTH, memory, noise=noise), exact

    noise = np.random.default_rng(1).random((2 * count, LENGTH), np.float32)
    noise[0], noise[1] = 0, np.nextafter(np.float32(1), 0)
    samples, exact = tiny.compiled(draw, MEMORY, noise, np.tile(texts, (2, 1)))
    chances = np.exp(exact).reshape(2, -1)
    seen = (samples.reshape(2, count, 1, LENGTH) == texts).all(axis=-1).sum(axis=1)
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(seen.sum(axis=1), count)

    def chi_square(chances):
        return ((seen - count * chances) ** 2 / (count * chances)).sum(axis=1)

    limit = len(texts) + 5 * np.sqrt(2 * len(texts))
    assert chi_square(chances).max() < limit < chi_square(chances[::-1]).min()
