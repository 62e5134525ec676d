"""The one wording for a name that does not exist."""

import difflib
from collections.abc import Iterable


def unknown_name(what: str, name: object, choices: Iterable[str]) -> ValueError:
    """Returns the error to raise for `name`, with the nearest valid name and all the choices.

    Args:
        what: The kind of thing, such as "preset".
        name: What the user asked for.
        choices: The valid names.
    """
    valid = sorted(choices)
    message = f"Unknown {what} {name!r}."
    if nearest := difflib.get_close_matches(str(name).lower(), valid, n=1):
        message += f" Did you mean {nearest[0]!r}?"
    if valid:
        message += f" Choose from: {', '.join(valid)}."
    return ValueError(message)
