"""Checking the names that a user gives."""

import difflib
from collections.abc import Collection, Iterable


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
