"""The setting by which a recipe holds out other kinds of thing."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keras_intraspeech.data.stop_words import named_tokens
from keras_intraspeech.presets.zoo import builtin_folders
from keras_intraspeech.recipes.settings import listed, some_of
from keras_intraspeech.worlds.toyhouse import HELD_OUT, KINDS, ToyhouseEnv


def held_out_setting(least: int = 1) -> Any:
    """Declares a recipe's `held_out`."""
    return some_of(HELD_OUT, KINDS, least, 4)


def house_for(settings: Any, rooms: int | None = None, share: float = 1.0) -> ToyhouseEnv:
    """Returns an environment that holds out the kinds in `settings.held_out`."""
    return ToyhouseEnv(rooms, held_out=listed(settings.held_out), held_out_share=share)


def names_in(captions: Sequence[str], preprocessor: Any, settings: Any) -> list[int]:
    """Returns the tokens that captions use as names, and the held-out words even if they do not.

    `Rewording` would scatter any other token among a grounded agent's training instructions.
    """
    named = named_tokens(preprocessor.tokenizer, preprocessor.text(captions))
    return sorted({*named, *preprocessor.text(listed(settings.held_out))[:, 0].tolist()})


def held_out_of(preset: str | os.PathLike[str] | None, default: Sequence[str]) -> Sequence[str]:
    """Returns what the run that made a preset held out, or `default` if it records none."""
    return listed(_recorded(preset, "held_out", ",".join(default)))


def check_unfamiliar(settings: Any, key: str) -> None:
    """Refuses the captioner in the setting `key` if it knows a held-out toy as it does any toy."""
    preset, ours = getattr(settings, key), listed(settings.held_out)
    theirs = HELD_OUT if preset in builtin_folders() else held_out_of(preset or None, ours)
    for kind in ours:
        if kind not in theirs:
            raise ValueError(
                f"{preset} had captions of the {kind} as of any toy, so that would not be held "
                f"out. Train one with --set held_out={settings.held_out}, and pass its folder "
                f"with --set {key}=DIR."
            )


def check_counted(settings: Any, key: str) -> None:
    """Refuses to go on from the run in the setting `key` if it had more labels than this counts."""
    preset = getattr(settings, key)
    had_held_out = held_out_of(preset or None, listed(settings.held_out))
    for name in ("captions", "held_out_captions") if had_held_out else ("captions",):
        ours = getattr(settings, name)
        if (theirs := _recorded(preset or None, name, ours)) > ours:
            raise ValueError(
                f"{preset} was trained with {name}={theirs}, so this run's card could not say "
                f"{ours}. Pass --set {name}={theirs}, or more."
            )


def first_named(settings: Any, key: str) -> Sequence[str]:
    """Returns the kinds that this run has captions of, and the run in the setting `key` had not."""
    preset = getattr(settings, key) or None
    if _recorded(preset, "held_out_captions", 1):
        return ()
    unnamed = () if settings.held_out_captions else listed(settings.held_out)
    return [kind for kind in held_out_of(preset, ()) if kind not in unnamed]


def _recorded(preset: str | os.PathLike[str] | None, key: str, default: Any) -> Any:
    if preset is None or not (path := Path(preset).expanduser() / "run/settings.json").exists():
        return default
    try:
        return type(default)(json.loads(path.read_bytes()).get(key, default))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged.") from error
