import numpy as np

from keras_intraspeech.recipes.toyhouse.image_scoring import score_drawings, score_ranking
from keras_intraspeech.worlds.toyhouse import COLORS, KINDS


class Puppet:
    def __init__(self, **methods):
        vars(self).update(methods)


def test_a_scorer_that_cannot_tell_captions_apart_never_wins():
    blind = score_ranking(Puppet(compare=lambda _, texts: np.zeros(np.shape(texts))), houses=20)
    assert (blind.any_views.hits, blind.other_toys.hits) == (0, 0)
    assert 4 < blind.ideal.hits < 18
    first = Puppet(compare=lambda _, texts: -np.indices(np.shape(texts))[1])
    told = score_ranking(first, houses=3)
    assert (told.any_views.value, told.other_toys.value) == (1, 1)


def test_a_drawing_counts_only_for_what_the_reader_says():
    painter = Puppet(generate=lambda texts, seed: texts)
    assert [s.value for s in score_drawings(painter, Puppet(generate=list))] == [1, 1]
    stubborn = Puppet(generate=lambda drawn: ["a red ball on a blue table"] * len(drawn))
    assert [s.value for s in score_drawings(painter, stubborn)] == [1 / len(COLORS), 1 / len(KINDS)]
