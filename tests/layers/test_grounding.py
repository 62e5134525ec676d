import itertools

import keras
import numpy as np
import pytest

from keras_intraspeech.layers.agent import InstructionReader, fill_slots, match_maps
from keras_intraspeech.tokens import END, PAD, UNKNOWN


def slots_by_enumeration(refers, slots):
    chances = np.zeros((slots, len(refers)))
    for outcome in itertools.product((False, True), repeat=len(refers)):
        chance = np.prod(np.where(outcome, refers, 1 - refers))
        for slot, place in enumerate(np.flatnonzero(outcome)[:slots]):
            chances[slot, place] += chance
    return chances


@pytest.mark.parametrize("refers", [[0.2, 0.9, 0.5, 0.1, 0.7], [0, 1, 0, 1, 1], [0, 0, 1, 0, 0]])
def test_a_slot_holds_the_chance_of_being_the_nth_word_that_refers(refers):
    refers = np.array(refers, np.float32)
    found = np.asarray(fill_slots(keras.ops.convert_to_tensor(refers[None]), 3))[0]
    np.testing.assert_allclose(found, slots_by_enumeration(refers, 3), atol=2e-3)


@pytest.mark.parametrize("peak", [1.0, 12.0])
def test_one_thing_weighs_one_however_sure_the_speaker_is(peak):
    logits = np.full((5, 7), -15, np.float32)
    logits[1, 1:3], logits[3, 5] = peak, peak
    maps = np.asarray(match_maps(logits.reshape(1, 35, 1), (5, 7))).reshape(5, 7, 3)
    assert maps[:3, :4, 0].sum() == pytest.approx(1, abs=0.05)
    assert maps[3:, 4:, 0].sum() == pytest.approx(1, abs=0.05)
    assert 0 <= maps.min() <= maps.max() <= 1


def test_the_reader_ignores_padding_and_cannot_tell_new_words_from_hidden_ones():
    keras.utils.set_random_seed(0)
    reader = InstructionReader(8, 8, 2, 2)
    rng = np.random.default_rng(0)
    table = rng.normal(size=(8, 8))
    table[7] = 0
    reader.words.assign(table)

    def read(*tokens):
        return [np.asarray(x) for x in reader.read(keras.ops.convert_to_tensor([tokens]))]

    request, attention = read(5, 7, END)
    padded, padded_attention = read(5, UNKNOWN, END, PAD, 6)
    np.testing.assert_allclose(padded, request, atol=1e-5)
    np.testing.assert_allclose(padded_attention, np.pad(attention, ((0, 0), (0, 0), (0, 2))))
    assert not np.allclose(read(5, 6, END)[0], request, atol=1e-3)
