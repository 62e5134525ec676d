"""The panels that studies draw. Each shows a mean, and the range of the seeds."""

from collections.abc import Mapping, Sequence
from typing import Any

from keras_intraspeech.studies.design import Figures


def bars(
    axes: Any,
    figures: Figures,
    groups: Mapping[str, str],
    arms: Mapping[str, str],
    colors: Sequence[str] = (),
) -> None:
    """Draws a group of bars for each figure, and in it a bar for each arm. Both map to labels."""
    width = 0.8 / len(arms)
    for index, (arm, label) in enumerate(arms.items()):
        if arm not in figures:
            continue
        cells = [figures[arm][name] for name in groups]
        places = [group + (index + 0.5) * width - 0.4 for group in range(len(groups))]
        means = [cell["mean"] for cell in cells]
        color = colors[index] if colors else f"C{index}"
        axes.bar(places, means, width, yerr=_spread(cells), color=color, label=label)
    axes.set_xticks(range(len(groups)), groups.values())
    axes.set_ylim(0, 1.02)
    axes.spines[["top", "right"]].set_visible(False)


def curves(
    axes: Any, figures: Figures, name: str, lines: Mapping[str, str], counts: Sequence[int]
) -> None:
    """Draws a figure against `counts`, on a log scale. A line's arms are called `LINE-COUNT`."""
    for index, (line, label) in enumerate(lines.items()):
        ran = [count for count in counts if f"{line}-{count}" in figures]
        cells = [figures[f"{line}-{count}"][name] for count in ran]
        means, style = [cell["mean"] for cell in cells], dict(marker="o", markersize=4, capsize=2)
        axes.errorbar(ran, means, _spread(cells), color=f"C{index}", label=label, **style)
    axes.set(xlim=(counts[0] / 1.3, counts[-1] * 1.3), xscale="log")
    axes.set_xticks(counts, [f"{count:,}" for count in counts])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)


def mark_synthetic(figure: Any) -> None:
    """Says above a figure that it is Toyhouse's."""
    figure.suptitle(
        "Toyhouse: captions from a grammar and demonstrations from a script, not the paper's "
        "human data. Means of the seeds, with their range.",
        fontsize="small",
        color="0.35",
    )


def _spread(cells: list[Any]) -> list[list[float]]:
    return [[abs(cell[end] - cell["mean"]) for cell in cells] for end in ("low", "high")]
