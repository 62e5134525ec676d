"""Checking the names that a user gives."""

from collections.abc import Collection

from keras_intraspeech.names import unknown_name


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
