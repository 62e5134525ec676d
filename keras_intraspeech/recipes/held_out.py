"""The setting by which a Toyhouse recipe holds out other kinds of toy."""

from typing import Any

from keras_intraspeech.recipes.settings import listed, some_of
from keras_intraspeech.worlds.toyhouse import HELD_OUT, KINDS, ToyhouseEnv


def held_out_setting(least: int = 1) -> Any:
    """Declares a recipe's `held_out`."""
    return some_of(HELD_OUT, KINDS, least, 4)


def house_for(settings: Any, rooms: int | None = None) -> ToyhouseEnv:
    """Returns an environment that holds out the kinds in `settings.held_out`."""
    return ToyhouseEnv(rooms, None, listed(settings.held_out))


def check_narrator(settings: Any, key: str) -> None:
    """Refuses the shipped captioner, in the setting `key`, for a toy that it knows too well."""
    familiar = [kind for kind in listed(settings.held_out) if kind not in HELD_OUT]
    if familiar and getattr(settings, key) == "captioner_toyhouse":
        raise ValueError(
            f"captioner_toyhouse had thousands of captions of the {familiar[0]}, so that would not "
            f"be held out. Train one with --set held_out={settings.held_out}, and pass its folder "
            f"with --set {key}=DIR."
        )
