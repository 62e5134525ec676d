"""Running a program, and judging the run. The interpreter asks others to see and to act."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from keras_intraspeech.programs.syntax import Body, Call, If, Line, Loop, Program, Query

BUDGET = 2000
"""A run stops once it has reached this many lines, so a loop that never ends is not completed."""

T = TypeVar("T")
Status = Literal["running", "ended", "failed", "out_of_budget"]
_Walk = Generator[tuple[Line, Query | Call | None], bool, None]


class Step(NamedTuple):
    """A line that was reached, with its condition's answer or its subtask's success.

    A `loop` and an `else` request nothing. A request that got no answer has no outcome.
    """

    node: Line
    request: Query | Call | None
    outcome: bool | None


class Execution:
    """A program that waits at each request, so that many can share batches of a network.

    Attributes:
        request: The condition or subtask that awaits a `reply`, or None once the run is over.
        trace: The lines reached before it.
        status: "running", or why it is over: it "ended", "failed" or ran "out_of_budget".
    """

    def __init__(self, program: Program) -> None:
        self.trace = list[Step]()
        self.status: Status = "running"
        self.request: Query | Call | None = None
        self._walk = _walk(program.body)
        self._advance(None)

    def reply(self, outcome: bool | None) -> None:
        """Takes a condition's answer or a subtask's success. None, or a failure, stops the run."""
        if (request := self.request) is None:
            raise ValueError("This run is over, and awaits no reply.")
        outcome = None if outcome is None else bool(outcome)
        self.trace.append(Step(self.node, request, outcome))
        self.request = None
        if outcome is None or (isinstance(request, Call) and not outcome):
            self.status = "failed"
        else:
            self._advance(outcome)

    @property
    def achieved(self) -> list[Call]:
        """The subtasks that have succeeded, in order."""
        return [asked for _, asked, outcome in self.trace if isinstance(asked, Call) and outcome]

    def _advance(self, outcome: bool | None) -> None:
        while True:
            try:
                self.node, request = self._walk.send(outcome)  # type: ignore[arg-type]
            except StopIteration:
                self.status = "ended"
                return
            if len(self.trace) >= BUDGET:
                self.status = "out_of_budget"
                return
            if request is not None:
                self.request = request
                return
            self.trace.append(Step(self.node, None, None))


def run_program(
    program: Program, perceive: Callable[[Query], bool | None], act: Callable[[Call], bool]
) -> Execution:
    """Runs a program until it ends, a subtask fails, or it has reached `BUDGET` lines.

    Args:
        program: From `parse`.
        perceive: Says whether a condition is true now, or None if it cannot.
        act: Carries out a subtask, and says whether it succeeded.
    """
    run = Execution(program)
    while (request := run.request) is not None:
        run.reply(perceive(request) if isinstance(request, Query) else act(request))
    return run


def _walk(body: Body) -> _Walk:
    for node in body:
        if isinstance(node, Call):
            yield node, node
        elif isinstance(node, If):
            for branch in node.branches:
                if (yield branch, branch.condition) or branch.condition is None:
                    yield from _walk(branch.body)
                    break
        elif isinstance(node, Loop):
            if not node.count:
                yield node, None
            for _ in range(node.count):
                yield node, None
                yield from _walk(node.body)
        else:
            while (yield node, node.condition):
                yield from _walk(node.body)


def is_completed(
    program: Program, deeds: Sequence[Call], truths: Sequence[Callable[[Query], bool]]
) -> bool:
    """Says whether `deeds` are the subtasks that a true reading calls for, all and in order.

    Args:
        program: What was to be done.
        deeds: The subtasks that the world recorded as achieved.
        truths: The true answers at the start, and after each deed.
    """
    reading = Execution(program)
    for deed, truth in zip([*deeds, None], truths, strict=True):
        while isinstance(reading.request, Query):
            reading.reply(truth(reading.request))
        if reading.request != deed:
            return False
        if deed is not None:
            reading.reply(True)
    return reading.status == "ended"


class Snapshot(NamedTuple):
    """A picture of the world, and how many of the trace's steps came before it."""

    picture: Any
    step: int


@dataclass
class ProgramRun:
    """One episode in which an agent ran a program.

    Attributes:
        execution: The interpreter's trace, which holds what the agent believed.
        start, end: The world, as JSON-able data.
        deeds: The subtasks that the world recorded as achieved, whether asked for or not.
        success: The checker's verdict on those.
        remarks: More about some steps of the trace, by their places: why one failed, or what
            the agent said.
        misread: The place in the trace of the first condition that it answered wrongly.
        frames: Kept only if they were asked for.
    """

    execution: Execution
    start: dict[str, Any]
    end: dict[str, Any] = field(default_factory=dict)
    deeds: list[Call] = field(default_factory=list)
    success: bool = False
    remarks: dict[int, str] = field(default_factory=dict)
    frames: list[Snapshot] = field(default_factory=list)
    misread: int | None = None

    def answer(self, answer: bool | None, truth: bool, remark: str = "") -> None:
        """Hands the interpreter an answer. The `truth` only words the verdict."""
        if self.misread is None and answer is not None and answer != truth:
            self.misread = len(self.execution.trace)
        self.reply(answer, remark)

    def reply(self, outcome: bool | None, remark: str = "") -> None:
        """Hands the interpreter an answer or a subtask's success."""
        if remark:
            self.remarks[len(self.execution.trace)] = remark
        self.execution.reply(outcome)

    def film(self, picture: Any) -> None:
        """Keeps a picture of the world as it is now."""
        self.frames.append(Snapshot(picture, len(self.execution.trace)))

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
        if self.misread is not None:
            return f"Not completed: line {run.trace[self.misread].node.line} was answered wrongly"
        if run.status == "out_of_budget":
            return f"Not completed: stopped at its budget of {BUDGET:,} lines"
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
            obstacles[f"it does not end within its budget of {BUDGET:,} lines"] += 1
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
