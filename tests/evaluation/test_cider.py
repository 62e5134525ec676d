import json

import pytest

from keras_intraspeech.evaluation.metrics import cider


def test_it_agrees_with_the_coco_evaluation(shared_data):
    oracle = json.loads((shared_data / "metric-oracle" / "ptb_tokenized.json").read_bytes())
    references = oracle["references"]
    candidates = [oracle["candidates"][image][0] for image in references]
    assert cider(candidates, list(references.values())) == pytest.approx(1.2346054374, abs=1e-9)


def test_a_copy_scores_ten_and_silence_nothing():
    references = [["a red ball on grass"], ["two dogs in the snow"]]
    assert cider([texts[0] for texts in references], references) == pytest.approx(10)
    assert cider(["", ""], references) == 0
    with pytest.raises(ValueError, match="at least one reference"):
        cider(["a ball"], [[]])
