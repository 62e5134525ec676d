"""Checking the names that a user gives."""

import difflib
from collections.abc import Iterable


def resolve(name: object, valid: Iterable[str], what: str) -> str:
    """Returns the valid name that `name` spells, whatever its case or surrounding spaces.

    Raises:
        ValueError: If there is none. The message gives the nearest valid name.
    """
    choices = list(valid)
    spelled = str(name).strip().lower()
    if isinstance(name, str):
        for choice in choices:
            if choice.lower() == spelled:
                return choice
    nearest = difflib.get_close_matches(spelled, choices, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise ValueError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(choices)}.")
