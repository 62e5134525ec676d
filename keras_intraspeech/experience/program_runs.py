"""What comes of letting an agent run a program, in either world."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from keras_intraspeech.programs import Call, Execution

T = TypeVar("T")


class Frame(NamedTuple):
    """A picture of the world, and how many of the trace's steps came before it."""

    picture: np.ndarray
    step: int


@dataclass
class ProgramRun:
    """One episode.

    Attributes:
        execution: The interpreter's trace, which holds what the agent believed.
        start, end: The world, as JSON-able data.
        deeds: The subtasks that the world recorded as achieved, whether asked for or not.
        success: The checker's verdict on those.
        remarks: More about some steps of the trace, by their places: why one failed, or what
            the agent said.
        frames: Kept only if they were asked for.
    """

    execution: Execution
    start: dict[str, Any]
    end: dict[str, Any] = field(default_factory=dict)
    deeds: list[Call] = field(default_factory=list)
    success: bool = False
    remarks: dict[int, str] = field(default_factory=dict)
    frames: list[Frame] = field(default_factory=list)

    def reply(self, outcome: bool | None, remark: str = "") -> None:
        """Hands the interpreter an answer or a subtask's success."""
        if remark:
            self.remarks[len(self.execution.trace)] = remark
        self.execution.reply(outcome)

    def outcome(self, index: int) -> str:
        """Words what came of one step of the trace."""
        _, request, value = self.execution.trace[index]
        if request is None:
            return ""
        words = ("failed", "done") if isinstance(request, Call) else ("false", "true")
        word = "no answer" if value is None else words[value]
        return f"{word}: {self.remarks[index]}" if index in self.remarks else word

    @property
    def verdict(self) -> str:
        """Words how it ended."""
        run = self.execution
        if self.success:
            return "Completed"
        if run.status == "out_of_budget":
            return f"Not completed: stopped at its budget of {run.budget:,} lines"
        if run.status == "failed":
            return f"Not completed: line {run.trace[-1].node.line} failed"
        return "Not completed: a true reading of the world calls for other subtasks"

    def as_dict(self) -> dict[str, Any]:
        """Returns it as JSON-able data."""
        trace = [
            dict(line=step.node.line, text=str(step.node), outcome=self.outcome(i))
            for i, step in enumerate(self.execution.trace)
        ]
        return {
            "success": self.success,
            "verdict": self.verdict,
            "subtasks": list(map(str, self.deeds)),
            "start": self.start,
            "end": self.end,
            "trace": trace,
        }


def first_solvable(
    attempts: Iterable[tuple[T, Execution]],
    most_lines: int,
    passed_over: Counter[str] | None = None,
) -> T:
    """Returns the first world in which the expert's true reading ends, or raises and says why.

    It gives up once the attempts have reached `most_lines` lines in all. `passed_over` counts why
    the worlds before that one would not do.
    """
    obstacles, lines = Counter[str](), 0
    for world, reading in attempts:
        if reading.status == "ended":
            if passed_over is not None:
                passed_over.update(obstacles)
            return world
        if reading.status == "out_of_budget":
            obstacles[f"it does not end within its budget of {reading.budget:,} lines"] += 1
        else:
            node, request, _ = reading.trace[-1]
            obstacles[f"{request}, on line {node.line}, cannot be done"] += 1
        lines += len(reading.trace)
        if lines >= most_lines:
            break
    raise ValueError(f"The program can be completed in none of {why_not(obstacles)}.")


def why_not(obstacles: Counter[str]) -> str:
    """Words the number of worlds that would not do, and the commonest causes."""
    causes = "; ".join(f"in {count:,}, {cause}" for cause, count in obstacles.most_common(3))
    return f"{obstacles.total():,} random world{'s' * (obstacles.total() > 1)}: {causes}"
