"""`programs`: the Program Guided Agent's table, and completion against a program's length."""

from typing import Any

from keras_intraspeech.studies.design import SEEDS, Arm, Figures, Study
from keras_intraspeech.studies.plots import bars

_ARMS: dict[str, tuple[str, dict[str, str]]] = {
    "modulation": ("Interpreter, modulation", {}),
    "concatenation": ("Interpreter, concatenation", dict(conditioning="concatenation")),
    "program-lstm": ("Program, LSTM", dict(reader="lstm")),
    "program-tree": ("Program, Tree-RNN", dict(reader="tree")),
    "program-transformer": ("Program, Transformer", dict(reader="transformer")),
    "english-lstm": ("Templated English, LSTM", dict(reader="lstm", language="english")),
    "english-transformer": (
        "Templated English, Transformer",
        dict(reader="transformer", language="english"),
    ),
}
_SETS = {"test": "Test", "long": "Twice the length"}
_LONGEST = 30


def design() -> Study:
    """Returns the study."""
    arms = {
        name: Arm("program_agent_gridcraft", own, seeds=SEEDS[:1] if "reader" in own else None)
        for name, (_, own) in _ARMS.items()
    }
    return Study("programs", arms, _draw)


def _draw(figure: Any, figures: Figures) -> None:
    figure.set_size_inches(11, 4.2)
    labels = {name: label for name, (label, _) in _ARMS.items()}
    labels["coin"] = "Interpreter, modulation, a coin for perception"
    names = [*_SETS, *(f"lines_{lines}" for lines in range(_LONGEST))]
    rows = dict(figures)
    if ours := figures.get("modulation"):
        rows["coin"] = {name: ours[f"coin_{name}"] for name in names if name in ours}
    table, lengths = figure.subplots(1, 2, sharey=True)
    bars(table, rows, _SETS, labels)
    for index, row in enumerate(labels):
        ran = [lines for lines in range(_LONGEST) if f"lines_{lines}" in rows.get(row, ())]
        means = [rows[row][f"lines_{lines}"]["mean"] for lines in ran]
        lengths.plot(ran, means, color=f"C{index}", marker="o", markersize=3)
    table.set_ylabel("Programs completed")
    lengths.set_xlabel("Lines in the program")
    lengths.spines[["top", "right"]].set_visible(False)
    figure.legend(*table.get_legend_handles_labels(), loc="outside lower center", ncols=3)
