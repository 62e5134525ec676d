"""Giving a trained model more tokens."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from keras_intraspeech.data.preprocessor import Preprocessor
from keras_intraspeech.models.base import ZooModel
from keras_intraspeech.tokens import UNKNOWN

Model = TypeVar("Model", bound=ZooModel)


def with_words(model: Model, words: Iterable[str]) -> Model:
    """Returns a copy in which each word is one token. A new token starts as `UNKNOWN` is."""
    old = model.preprocessor
    tokenizer = old.tokenizer.with_words(words)
    config = {**model.backbone.get_config(), "vocabulary_size": tokenizer.vocabulary_size}
    backbone = type(model.backbone).from_config(config)
    for variable, value in zip(backbone.weights, model.backbone.get_weights(), strict=True):
        for axis, (size, wanted) in enumerate(zip(value.shape, variable.shape, strict=True)):
            value = value.take(np.r_[:size, [UNKNOWN] * (wanted - size)].astype(int), axis)
        variable.assign(value)
    preprocessor = Preprocessor(tokenizer, old.sequence_length, old.image_size, old.punctuation)
    return type(model)(backbone, preprocessor)
