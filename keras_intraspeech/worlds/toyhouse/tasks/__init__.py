"""The built-in tasks, by name."""

import re
from collections.abc import Iterable

from keras_intraspeech.checks import resolve
from keras_intraspeech.worlds.toyhouse.expert import Expert
from keras_intraspeech.worlds.toyhouse.tasks.base import Action, Task, action
from keras_intraspeech.worlds.toyhouse.tasks.deliveries import HandMe, PutNear, PutOn, TakeToRoom
from keras_intraspeech.worlds.toyhouse.tasks.errands import Go, Lift
from keras_intraspeech.worlds.toyhouse.tasks.questions import (
    AskColor,
    AskCount,
    AskExists,
    AskWhere,
)
from keras_intraspeech.worlds.toyhouse.world import Event, World


class Free(Task):
    """No goal and no end. The expert explores."""

    name = "free"
    slots = ()
    has_goal = False
    wordings = held_out_wordings = ("",)

    def expert(self, world: World, skills: Expert) -> Action:
        return action(skills.search())

    def check(self, world: World, event: Event) -> bool | None:
        return None

    def chance_floor(self, world: World) -> float:
        return 0.0


_ERRANDS = (Go, Lift, PutOn, PutNear, HandMe, TakeToRoom)
_QUESTIONS = (AskColor, AskWhere, AskExists, AskCount)

TASKS: dict[str, type[Task]] = {task.name: task for task in (*_ERRANDS, *_QUESTIONS, Free)}
DEFAULT_TASKS = ("go", "lift", "ask_color")
"""Those that a house sets unasked, and that the paper's agent knows."""
GOALS = tuple(name for name, task in TASKS.items() if task.has_goal)


def task_words(names: Iterable[str]) -> set[str]:
    """Every word of some built-in tasks' training wordings and answers."""
    tasks = [TASKS[resolve(name, TASKS, "task")] for name in names]
    texts = [text for task in tasks for text in (*task.wordings, *task.answers)]
    return set(re.findall(r"[a-z]+", " ".join(texts)))
