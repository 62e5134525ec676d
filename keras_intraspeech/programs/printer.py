"""Programs as text."""

from keras_intraspeech.programs.syntax import Program

_INDENT = "    "


def show(program: Program) -> str:
    """Returns the text that `parse` reads back as the same program."""
    lines = [f"{_INDENT * (depth + 1)}{node}" for depth, node in program.lines()]
    return "\n".join(["def run():", *lines, ""])
