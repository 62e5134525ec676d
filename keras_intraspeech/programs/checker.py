"""The judge of a run, which sees what happened and nothing of what the agent believed."""

from collections.abc import Callable, Sequence

from keras_intraspeech.programs.interpreter import BUDGET, Execution
from keras_intraspeech.programs.syntax import Call, Program, Query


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
