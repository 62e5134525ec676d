import numpy as np
from keras import ops

from keras_intraspeech.data.text import content_tokens
from keras_intraspeech.training.speech.rewarded import modifier_scores, noun_scores
from tests import tiny

IMAGES, CAPTIONS = tiny.pictures(4)


def test_a_noun_picks_out_the_image_in_which_its_odds_are_highest():
    odds = np.float32([[[1, 4], [1, 4]], [[3, 4], [3, 4]]])
    captions = np.int32([[[7, 2], [8, 2], [2, 0]]] * 2)
    scores = noun_scores(np.log(odds), np.int32([7, 8]), captions, sharpness=2)
    expected = [[0.1, 0.5, 0.5], [0.9, 0.5, 0.5]]
    np.testing.assert_allclose(np.exp(ops.convert_to_numpy(scores)), expected, rtol=1e-5)


def test_the_modifier_reward_pays_for_the_right_colour_before_a_noun():
    captioner = tiny.trained("Captioner")
    backbone, words = captioner.backbone, content_tokens(tiny.TOKENIZER)
    tokens = captioner.preprocessor.text([*CAPTIONS, "a red"])[None].repeat(4, axis=0)

    def score(images, captions):
        features = backbone.trunk(images)
        logits = backbone.word_logits(features, words)
        return modifier_scores(backbone, features, logits, words, captions)

    scores = tiny.compiled(score, IMAGES, tokens)
    assert scores[:, :4].argmax(axis=1).tolist() == [0, 1, 2, 3]
    assert (scores[:, :4] < 0).all() and (scores[:, 4] == 0).all()
