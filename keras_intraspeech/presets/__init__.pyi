from .cards import model_card
from .folders import check_destination, is_preset
from .model import Backbone, PresetModel
from .zoo import list_presets, preset_folder, preset_metadata

__all__ = [
    "Backbone",
    "model_card",
    "check_destination",
    "is_preset",
    "PresetModel",
    "list_presets",
    "preset_folder",
    "preset_metadata",
]
