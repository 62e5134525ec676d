"""Changing a recipe's settings, which are a frozen dataclass of numbers and words."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

from keras_intraspeech.names import resolve, unknown_name


def setting(default: float, low: float = 0, high: float = 10_000_000) -> Any:
    """Declares a number, and the range outside which it is refused."""
    return dataclasses.field(default=default, metadata={"range": (low, high)})


def choice(default: str, *others: str) -> Any:
    """Declares one of a few words."""
    return dataclasses.field(default=default, metadata={"choices": (default, *others)})


def some_of(default: Sequence[str], choices: Sequence[str], least: int, most: int) -> Any:
    """Declares some of a few words. They are stored with commas between; see `listed`."""
    return dataclasses.field(
        default=",".join(default), metadata={"some_of": (choices, least, most)}
    )


def listed(text: str) -> list[str]:
    """Reads words that have commas or spaces between them."""
    return text.replace(",", " ").split()


def with_overrides(settings: Any, overrides: Mapping[str, Any]) -> Any:
    """Returns `settings` with some values replaced. Text is read as the setting's type."""
    fields = {field.name: field for field in dataclasses.fields(settings)}
    for key in overrides:
        if key not in fields:
            raise unknown_name("setting", key, fields)
    changes = {key: _value(fields[key], _text(value)) for key, value in overrides.items()}
    return dataclasses.replace(settings, **changes)


def _text(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value).strip()


def _value(field: dataclasses.Field[Any], text: str) -> Any:
    if choices := field.metadata.get("choices"):
        if text.lower() not in choices:
            raise unknown_name(field.name, text, choices)
        return text.lower()
    if "some_of" in field.metadata:
        choices, least, most = field.metadata["some_of"]
        words = dict.fromkeys(resolve(word, choices, field.name) for word in listed(text))
        if not least <= len(words) <= most:
            raise ValueError(
                f"{field.name} takes {least} to {most} words, with commas between them."
            )
        return ",".join(words)
    if "range" not in field.metadata:
        return text
    low, high = field.metadata["range"]
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not low <= number <= high or (field.type is int and not number.is_integer()):
        kind = "a whole number" if field.type is int else "a number"
        raise ValueError(f"{field.name} must be {kind} from {low:,} to {high:,}, not {text!r}.")
    return int(number) if field.type is int else number
