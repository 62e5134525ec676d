"""`intraspeech presets`."""

from keras_intraspeech.cli.options import Json
from keras_intraspeech.cli.output import print_json, print_table
from keras_intraspeech.presets import list_presets


def presets(as_json: Json = False) -> None:
    """List the models that come with the package."""
    zoo = list_presets()
    if as_json:
        print_json(zoo)
        return
    print_table(
        ["Preset", "Class", "Parameters", "Weights"],
        (
            [p["name"], p["class"], f"{p['parameters']:>10,}", "yes" if p["has_weights"] else "no"]
            for p in zoo
        ),
    )
