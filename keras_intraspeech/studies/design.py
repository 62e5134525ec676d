"""What a study is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Figures = Mapping[str, Mapping[str, Mapping[str, Any]]]
"""For each arm that has run and each of its figures: `"mean"`, `"low"`, `"high"` and `"values"`.

The values are those of the seeds, and the range is theirs.
"""

SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class Arm:
    """One recipe with its settings, which is trained once for each seed.

    Attributes:
        recipe: One of `recipes.RECIPES`.
        settings: Those that differ from the recipe's own.
        needs: For each setting that names a preset, the arm that trains it, with the same seed.
        seeds: Limits it to these among the study's own.
    """

    recipe: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    needs: Mapping[str, str] = field(default_factory=dict)
    seeds: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Study:
    """A grid of trainings, and the figure that comes of it.

    Attributes:
        name: Of its files.
        arms: By name, in the order in which they run.
        draw: Fills a Matplotlib figure, from whichever arms have run.
        seeds: Those that are run unless others are asked for.
        score: Returns the scores of an arm's preset, if the recipe's own will not do. A score is a
            number, or a dict with a `"value"`.
        conclude: Returns more entries for the top level of the results.
        quick: Whether its runs are too small to mean anything. Its results and plot then say so.
    """

    name: str
    arms: Mapping[str, Arm]
    draw: Callable[[Any, Figures], None]
    seeds: tuple[int, ...] = SEEDS
    score: Callable[[Path], dict[str, Any]] | None = None
    conclude: Callable[[Figures], dict[str, Any]] = field(default=lambda _: {})
    quick: bool = False

    def runs(self) -> list[tuple[str, int]]:
        """Returns each `(arm, seed)` of the complete study, in the order in which they run."""
        pairs = [(name, seed) for seed in self.seeds for name in self.arms]
        return [
            (name, seed) for name, seed in pairs if seed in (self.arms[name].seeds or self.seeds)
        ]
