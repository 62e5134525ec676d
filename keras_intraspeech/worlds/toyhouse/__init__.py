"""Toyhouse: a first-person 3D house of toys, with tasks, a scripted expert and captions."""

from collections.abc import Iterable

from keras_intraspeech.worlds.toyhouse.captions import caption_words
from keras_intraspeech.worlds.toyhouse.env import ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.houses import Needs
from keras_intraspeech.worlds.toyhouse.objects import (
    COLORS,
    FURNITURE,
    HELD_OUT,
    KINDS,
    ROOM_NAMES,
    dump_objects,
    load_objects,
    mesh_toy,
)
from keras_intraspeech.worlds.toyhouse.physics import HARMLESS_MOVES, MOVES
from keras_intraspeech.worlds.toyhouse.tasks import GOALS, TASKS, task_words
from keras_intraspeech.worlds.toyhouse.tasks.base import Task

__all__ = [
    "COLORS",
    "FURNITURE",
    "GOALS",
    "HARMLESS_MOVES",
    "HELD_OUT",
    "KINDS",
    "MOVES",
    "ROOM_NAMES",
    "TASKS",
    "Needs",
    "Task",
    "ToyhouseEnv",
    "dump_objects",
    "load_objects",
    "mesh_toy",
    "vocabulary",
]


def vocabulary(tasks: Iterable[str] | None = None) -> tuple[str, ...]:
    """Every word of the captions, training wordings and answers, apart from the kinds of toy.

    Args:
        tasks: The names of the built-in tasks whose words are wanted. By default, all.
    """
    names = TASKS if tasks is None else [tasks] if isinstance(tasks, str) else tasks
    return tuple(sorted(caption_words() | task_words(names)))
