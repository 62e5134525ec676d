"""The language of the Program Guided Agent. It knows no world and no network."""

from keras_intraspeech.programs.interpreter import (
    BUDGET,
    Execution,
    Step,
    is_completed,
    run_program,
)
from keras_intraspeech.programs.parser import ProgramError, parse, read_program
from keras_intraspeech.programs.syntax import (
    Call,
    Names,
    Phrases,
    Program,
    Query,
    Vocabulary,
    draw_program,
    show,
)

__all__ = [
    "BUDGET",
    "Call",
    "Execution",
    "Names",
    "Phrases",
    "Program",
    "ProgramError",
    "Query",
    "Step",
    "Vocabulary",
    "draw_program",
    "is_completed",
    "parse",
    "read_program",
    "run_program",
    "show",
]
