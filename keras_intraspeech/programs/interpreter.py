"""Running a program, and judging the run. The interpreter asks others to see and to act."""

from collections.abc import Callable, Generator, Sequence
from typing import Literal, NamedTuple

from keras_intraspeech.programs.syntax import Body, Call, If, Line, Loop, Program, Query

BUDGET = 2000
"""A run stops once it has reached this many lines."""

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

    def __init__(self, program: Program, budget: int = BUDGET) -> None:
        self.budget, self.trace = budget, list[Step]()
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
            if len(self.trace) >= self.budget:
                self.status = "out_of_budget"
                return
            if request is not None:
                self.request = request
                return
            self.trace.append(Step(self.node, None, None))


def run_program(
    program: Program,
    perceive: Callable[[Query], bool | None],
    act: Callable[[Call], bool],
    budget: int = BUDGET,
) -> Execution:
    """Runs a program until it ends, a subtask fails, or it has reached `budget` lines.

    Args:
        program: From `parse`.
        perceive: Says whether a condition is true now, or None if it cannot.
        act: Carries out a subtask, and says whether it succeeded.
        budget: This stops a loop that never ends.
    """
    run = Execution(program, budget)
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
    program: Program,
    deeds: Sequence[Call],
    truths: Sequence[Callable[[Query], bool]],
    budget: int = BUDGET,
) -> bool:
    """Says whether `deeds` are the subtasks that a true reading calls for, all and in order.

    Args:
        program: What was to be done.
        deeds: The subtasks that the world recorded as achieved.
        truths: The true answers at the start, and after each deed.
        budget: A true reading that runs past it is never completed.
    """
    reading = Execution(program, budget)
    for deed, truth in zip([*deeds, None], truths, strict=True):
        while isinstance(reading.request, Query):
            reading.reply(truth(reading.request))
        if reading.request != deed:
            return False
        if deed is not None:
            reading.reply(True)
    return reading.status == "ended"
