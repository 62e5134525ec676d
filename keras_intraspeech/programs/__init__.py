"""The language of the Program Guided Agent. It knows no world and no network."""

from keras_intraspeech.programs.building import ProgramError
from keras_intraspeech.programs.checker import is_completed
from keras_intraspeech.programs.generator import Phrases, draw_program
from keras_intraspeech.programs.interpreter import BUDGET, Execution, Step, run_program
from keras_intraspeech.programs.parser import parse, read_program
from keras_intraspeech.programs.printer import show
from keras_intraspeech.programs.syntax import Call, Program, Query
from keras_intraspeech.programs.vocabulary import Names, Vocabulary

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
