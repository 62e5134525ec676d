"""Giving a trained model more tokens."""

import copy
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from keras_intraspeech.models.base import ZooModel
from keras_intraspeech.tokens import UNKNOWN

Model = TypeVar("Model", bound=ZooModel)


def with_words(
    model: Model, words: Iterable[str], letters: Iterable[str] = (), length: int | None = None
) -> Model:
    """Returns a copy in which each word and letter is one token. One starts as `UNKNOWN` is.

    `length` is a longer limit on a caption's tokens.
    """
    preprocessor = copy.copy(model.preprocessor)
    preprocessor.tokenizer = tokenizer = preprocessor.tokenizer.with_words(words, letters)
    config = {**model.backbone.get_config(), "vocabulary_size": tokenizer.vocabulary_size}
    if length is not None:
        config["sequence_length"] = preprocessor.sequence_length = length
    backbone = type(model.backbone).from_config(config)
    for variable, value in zip(backbone.weights, model.backbone.get_weights(), strict=True):
        for axis, (size, wanted) in enumerate(zip(value.shape, variable.shape, strict=True)):
            added = [min(UNKNOWN, size - 1)] * (wanted - size)
            value = value.take(np.r_[:size, added].astype(int), axis)
        variable.assign(value)
    grown = type(model)(backbone, preprocessor)
    grown.origin = model.origin
    return grown
