"""Confidence intervals, of shares and of means."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

_Z = NormalDist().inv_cdf(0.975)
_RESAMPLES = 2000


def mean_interval(values: Sequence[float]) -> tuple[float, float]:
    """Returns the percentile bootstrap's 95% interval of a mean, whatever the values' order."""
    rng, pool = np.random.default_rng(0), np.sort(values)
    means = [rng.choice(pool, len(pool)).mean() for _ in range(_RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


@dataclass(frozen=True)
class Share:
    """`hits` out of `total`, with Wilson's 95% interval."""

    hits: int
    total: int

    @property
    def value(self) -> float:
        """The share; 0 if there was nothing to count."""
        return self.hits / self.total if self.total else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """The lower and upper bound."""
        if not self.total:
            return 0.0, 1.0
        middle = self.hits + _Z**2 / 2
        spread = _Z * (self.hits * (1 - self.value) + _Z**2 / 4) ** 0.5
        low, high = ((middle + sign * spread) / (self.total + _Z**2) for sign in (-1, 1))
        return max(0.0, min(low, self.value)), min(1.0, max(high, self.value))

    def as_dict(self) -> dict[str, float]:
        """Returns the share as JSON-able data."""
        low, high = self.interval
        return {"value": self.value, "low": low, "high": high, "count": self.total}

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.value:.2f} ({low:.2f} to {high:.2f})"
