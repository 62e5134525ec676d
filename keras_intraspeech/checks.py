"""Checks of a user's numbers and names, which say what is wrong."""

import dataclasses
import difflib
from collections.abc import Collection, Iterable, Mapping
from numbers import Integral, Real
from typing import Any


def check_range(low: float, high: float, **values: float) -> None:
    """Refuses any of `values` that is not a number from `low` to `high`."""
    for name, value in values.items():
        if not isinstance(value, Real) or not low <= float(value) <= high:
            raise ValueError(f"{name} must lie between {low:,} and {high:,}. Got {value!r}.")


def check_counts(least: int, **values: object) -> None:
    """Refuses any of `values` that is not a whole number of at least `least`."""
    for name, value in values.items():
        if not isinstance(value, Integral) or int(value) < least:
            raise ValueError(f"{name} must be a whole number of at least {least}. Got {value!r}.")


def unknown_name(what: str, name: object, choices: Iterable[str]) -> ValueError:
    """Returns the error to raise for `name`, with the nearest valid name and all the choices.

    Args:
        what: The kind of thing, such as "preset".
        name: What the user asked for.
        choices: The valid names.
    """
    valid = sorted(choices)
    message = f"Unknown {what} {name!r}."
    lowered = {choice.lower(): choice for choice in valid}
    if nearest := difflib.get_close_matches(str(name).lower(), lowered, n=1):
        message += f" Did you mean {lowered[nearest[0]]!r}?"
    if valid:
        message += f" Choose from: {', '.join(valid)}."
    return ValueError(message)


def resolve(name: object, valid: Collection[str], what: str) -> str:
    """Returns the valid name that `name` spells, whatever its case or surrounding spaces.

    Raises:
        ValueError: If there is none. The message gives the nearest valid name.
    """
    if isinstance(name, str):
        for choice in valid:
            if choice.lower() == name.strip().lower():
                return choice
    raise unknown_name(what, name, valid)


def setting(default: float, low: float = 0, high: float = 10_000_000) -> Any:
    """Declares a number, and the range outside which it is refused."""
    return dataclasses.field(default=default, metadata={"range": (low, high)})


def choice(default: str, *others: str) -> Any:
    """Declares one of a few words."""
    return dataclasses.field(default=default, metadata={"choices": (default, *others)})


def check_unchanged(path: object, earlier: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Refuses to resume the run at `path` if any setting that it recorded has changed."""
    for key, value in now.items():
        if earlier.get(key, value) != value:
            raise ValueError(
                f"{path} holds a run with {key}={earlier[key]}, not {value}. "
                "Resume it with the same settings, or choose a new folder."
            )
