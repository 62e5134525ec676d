"""Checks of numeric arguments, which name the one that is wrong."""

from numbers import Integral, Real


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
