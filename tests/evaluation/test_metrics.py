import json
import subprocess
import sys

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from keras_intraspeech.evaluation import caption_metrics


def coco_metrics(candidates, references):
    theirs, ours = dict(enumerate(references)), {i: [text] for i, text in enumerate(candidates)}
    bleus, _ = Bleu().compute_score(theirs, ours, verbose=0)
    return {
        "cider": Cider().compute_score(theirs, ours)[0],
        **{f"bleu_{size}": value for size, value in enumerate(bleus, 1)},
        "rouge_l": Rouge().compute_score(theirs, ours)[0],
    }


def test_real_captions_score_as_in_the_coco_evaluation(shared_data):
    oracle = json.loads((shared_data / "metric-oracle" / "ptb_tokenized.json").read_bytes())
    references = list(oracle["references"].values())[:1000]
    candidates = [oracle["candidates"][image][0] for image in oracle["references"]][:1000]
    expected = coco_metrics(candidates, references)
    assert caption_metrics(candidates, references) == pytest.approx(expected, abs=1e-9)


def test_small_sets_of_short_and_repetitive_captions_do_too():
    rng = np.random.default_rng(0)

    def text(least):
        return " ".join(rng.choice(list("abcd"), rng.integers(least, 9)))

    for count in rng.integers(1, 6, 200):
        candidates = [text(0) for _ in range(count)]
        references = [[text(1) for _ in range(rng.integers(1, 4))] for _ in range(count)]
        expected = coco_metrics(candidates, references)
        assert caption_metrics(candidates, references) == pytest.approx(expected, abs=1e-9)


def test_raw_text_in_other_scripts_is_scored():
    references = [["一只狗在草地上跑。"], ["Un café à côté du pont."]]
    same = caption_metrics(["一只狗在草地上跑", "un CAFÉ à côté du pont"], references)
    assert same == pytest.approx(dict.fromkeys(same, 1) | {"cider": 10})
    near = caption_metrics(["一只猫在草地上跑", "un cafè à côté du pont"], references)
    assert near["bleu_1"] == pytest.approx(12 / 14)


def test_the_interval_is_that_of_a_mean_over_images():
    references = [[f"a{n} b{n} c{n} d{n}"] for n in range(400)]
    candidates = [texts[0] for texts in references[:200]] + ["nothing"] * 200
    figures = caption_metrics(candidates, references, interval=True)
    # Half score 10 and half 0, so the standard error is 5 / 20.
    bounds = figures["cider_low"], figures["cider_high"]
    assert bounds == pytest.approx((5 - 1.96 / 4, 5 + 1.96 / 4), abs=0.05)
    assert caption_metrics(candidates[::-1], references[::-1], interval=True) == figures


@pytest.mark.parametrize(
    "candidates, references, cause",
    [
        ([], [], "no captions"),
        (["a", "b"], [["a"]], "2 images but 1 lists"),
        (["a dog"], ["a dog"], "references of image 0 must be a list"),
        ("a", [["a"]], "candidates must be a list"),
        ([["a"]], [["a"]], "candidates must be a list"),
        (["a", "b"], [["a"], []], "Image 1 has no reference"),
    ],
)
def test_bad_arguments_are_refused(candidates, references, cause):
    with pytest.raises(ValueError, match=cause):
        caption_metrics(candidates, references)


def test_no_framework_is_loaded():
    code = "import keras_intraspeech as k, sys; k.evaluation.caption_metrics; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert loaded & {"regex", "keras", "tensorflow", "jax"} == {"regex"}
