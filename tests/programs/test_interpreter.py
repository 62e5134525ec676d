import pytest

from keras_intraspeech.programs import BUDGET, Call, is_completed, run_program

TEXT = """\
while env[Iron] > 0:
    mine(Iron)
if is_there[River]:
    build_bridge()
elif is_there[Merchant]:
    sell(Iron)
else:
    loop(2):
        mine(Gold)
goto(1, 1)
"""
MINE, GOTO = Call("mine", ("Iron",)), Call("goto", (1, 1))


@pytest.mark.parametrize(
    ("answers", "lines"),
    [
        ([1, 1, 0, 1], [1, 2, 1, 2, 1, 3, 4, 10]),
        ([0, 0, 1], [1, 3, 5, 6, 10]),
        ([0, 0, 0], [1, 3, 5, 7, 8, 9, 8, 9, 10]),
    ],
)
def test_the_answers_decide_which_lines_are_reached(read, answers, lines):
    replies = iter(answers)
    run = run_program(read(TEXT), lambda _: next(replies), lambda _: True)
    assert ([step.node.line for step in run.trace], run.status) == (lines, "ended")


def test_a_failed_subtask_or_a_missing_answer_stops_the_run(read):
    failed = run_program(read(TEXT), lambda _: True, lambda _: False)
    unanswered = run_program(read(TEXT), lambda _: None, lambda _: True)
    assert (failed.status, len(failed.trace), failed.achieved) == ("failed", 2, [])
    assert (unanswered.status, len(unanswered.trace)) == ("failed", 1)


@pytest.mark.parametrize(
    "text", [TEXT, "loop(999):\n loop(999):\n  loop(999):\n   loop(0):\n    goto(1, 1)"]
)
def test_a_loop_that_does_not_end_stops_at_the_budget(read, text):
    run = run_program(read(text), lambda _: True, lambda _: True)
    assert (run.status, len(run.trace)) == ("out_of_budget", BUDGET)


@pytest.mark.parametrize(
    ("deeds", "completed"),
    [
        ([MINE, MINE, GOTO], True),
        ([MINE, GOTO], False),
        ([MINE, MINE], False),
        ([MINE, GOTO, MINE], False),
        ([MINE, MINE, GOTO, GOTO], False),
    ],
)
def test_the_checker_wants_exactly_the_subtasks_of_a_true_reading(read, deeds, completed):
    program = read("while env[Iron] > 0:\n  mine(Iron)\ngoto(1, 1)")
    left = [2 - deeds[:done].count(MINE) for done in range(len(deeds) + 1)]
    truths = [lambda query, count=count: query.holds(count) for count in left]
    assert is_completed(program, deeds, truths) is completed
