"""What a model remembers of the preset that it was loaded from, or last saved to."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import keras

from keras_intraspeech.presets import folders
from keras_intraspeech.presets.configs import config_files


@dataclass(frozen=True)
class Origin:
    """A card, and the model of which it is true.

    Attributes:
        card: The text of `README.md`.
        description: The line in `metadata.json`.
        dtype: How the weights were stored.
        fingerprint: Of the model that the card describes.
    """

    card: str
    description: str
    dtype: str
    fingerprint: str

    @classmethod
    def read(cls, folder: Path, model: Any, dtype: str) -> Self:
        """Records that the preset in `folder` holds `model`, as that is now."""
        card = folders.read_card(folder).decode("utf-8-sig", errors="replace")
        description = str(folders.read_metadata(folder).get("description", ""))
        # Variables of another type are a rounding of what was stored and scored.
        is_exact = model.variable_dtype in ("float32", dtype)
        fingerprint = _fingerprint(model) if is_exact else ""
        return cls(card.replace("\r\n", "\n"), description, dtype, fingerprint)

    def suits(self, dtype: str | None, description: str) -> bool:
        """Says whether there is a card to keep when the model is saved with these arguments."""
        is_exact = dtype in (None, "float32", self.dtype)
        return bool(self.card) and is_exact and description in ("", self.description)

    def describes(self, model: Any) -> bool:
        """Says whether the weights, the tokenizer and the settings are all still the same."""
        return self.fingerprint == _fingerprint(model)


def _fingerprint(model: Any) -> str:
    digest = hashlib.sha256(model.keepsakes)
    for content in config_files(model).values():
        digest.update(content)
    for weight in model.backbone.weights:
        digest.update(keras.ops.convert_to_numpy(weight).tobytes())
    return digest.hexdigest()
