"""The usual caption metrics, on raw text. They need neither Java nor Keras."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from keras_intraspeech.evaluation.cider import cider_by_image
from keras_intraspeech.evaluation.intervals import mean_interval
from keras_intraspeech.evaluation.overlap import bleu, rouge_l
from keras_intraspeech.evaluation.words import metric_words

METRIC_NAMES = {
    "cider": "CIDEr-D",
    **{f"bleu_{size}": f"BLEU-{size}" for size in (1, 2, 3, 4)},
    "rouge_l": "ROUGE-L",
}


def caption_metrics(
    candidates: Sequence[str], references: Sequence[Sequence[str]], interval: bool = False
) -> dict[str, float]:
    """Returns `cider` (CIDEr-D), `bleu_1` to `bleu_4`, and `rouge_l`.

    Args:
        candidates: One caption for each image.
        references: A list of one or more captions for each image.
        interval: Also return `cider_low` and `cider_high`, a 95% bootstrap interval over images.
    """
    _check_texts(candidates, "The candidates")
    check_references(references, len(candidates))
    ours = [metric_words(text) for text in candidates]
    theirs = [[metric_words(text) for text in texts] for texts in references]
    ciders = cider_by_image(ours, theirs)
    values = [fmean(ciders), *bleu(ours, theirs), fmean(map(rouge_l, ours, theirs))]
    figures = dict(zip(METRIC_NAMES, values, strict=True))
    if interval:
        figures["cider_low"], figures["cider_high"] = mean_interval(ciders)
    return figures


def evaluate_captioner(
    captioner: Any, images: Any, references: Sequence[Sequence[str]], interval: bool = False
) -> dict[str, float]:
    """Returns the `caption_metrics` of what a captioner says, with its compiled sampler.

    Args:
        captioner: A `kis.Captioner`.
        images: Whatever its `generate` takes, with each image once.
        references, interval: As for `caption_metrics`.
    """
    check_references(references, len(images))
    return caption_metrics(captioner.generate(images), references, interval)


def check_references(references: Sequence[Sequence[str]], images: int) -> None:
    """Raises unless there is a list of captions for each of this many images."""
    if len(references) != images:
        raise ValueError(
            f"There are {images:,} images but {len(references):,} lists of references."
        )
    if not images:
        raise ValueError("There are no captions to score.")
    for index, texts in enumerate(references):
        _check_texts(texts, f"The references of image {index}")
        if not len(texts):
            raise ValueError(f"Image {index} has no reference. Each needs at least one.")


def _check_texts(texts: Any, subject: str) -> None:
    is_list = hasattr(texts, "__len__") and not isinstance(texts, str | dict)
    if not (is_list and all(isinstance(text, str) for text in texts)):
        raise ValueError(f"{subject} must be a list of strings, not {texts!r:.60}.")
