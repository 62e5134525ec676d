"""Names to folders, saving and loading, and model cards.

Only `Backbone` and `PresetModel` load Keras.
"""

from typing import TYPE_CHECKING

from keras_intraspeech.lazy import lazy_exports

if TYPE_CHECKING:
    from keras_intraspeech.presets.backbone import Backbone
    from keras_intraspeech.presets.cards import model_card
    from keras_intraspeech.presets.folders import check_destination, is_preset
    from keras_intraspeech.presets.model import PresetModel
    from keras_intraspeech.presets.zoo import list_presets, preset_folder, preset_metadata

__all__ = [
    "Backbone",
    "PresetModel",
    "check_destination",
    "is_preset",
    "list_presets",
    "model_card",
    "preset_folder",
    "preset_metadata",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "Backbone": "backbone",
        "model_card": "cards",
        **dict.fromkeys(["check_destination", "is_preset"], "folders"),
        "PresetModel": "model",
        **dict.fromkeys(["list_presets", "preset_folder", "preset_metadata"], "zoo"),
    },
)
