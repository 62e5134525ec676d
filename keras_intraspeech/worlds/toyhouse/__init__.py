"""Toyhouse: a first-person 3D house of toys, with tasks, a scripted expert and captions."""

from keras_intraspeech.worlds.toyhouse.captions import caption_words
from keras_intraspeech.worlds.toyhouse.catalogue import COLORS, FURNITURE, HELD_OUT, KINDS
from keras_intraspeech.worlds.toyhouse.env import ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.houses import Needs
from keras_intraspeech.worlds.toyhouse.objects import load_objects
from keras_intraspeech.worlds.toyhouse.physics import MOVES
from keras_intraspeech.worlds.toyhouse.scene import ROOM_NAMES
from keras_intraspeech.worlds.toyhouse.tasks import TASKS, Task, task_words

__all__ = [
    "COLORS",
    "FURNITURE",
    "HELD_OUT",
    "KINDS",
    "MOVES",
    "ROOM_NAMES",
    "TASKS",
    "Needs",
    "Task",
    "ToyhouseEnv",
    "load_objects",
    "vocabulary",
]


def vocabulary() -> tuple[str, ...]:
    """Every word of the built-in wordings, answers and captions, apart from the kinds of toy."""
    return tuple(sorted(caption_words() | task_words()))
