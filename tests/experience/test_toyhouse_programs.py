import io

import numpy as np
import pytest
from PIL import Image

from benchmarks.program_sets import blind_floor, missions
from keras_intraspeech.experience.program_film import program_gif
from keras_intraspeech.experience.toyhouse_programs import (
    draw_mission,
    vocabulary,
)
from keras_intraspeech.experience.toyhouse_runs import run_in_houses
from keras_intraspeech.programs import ProgramError, parse
from keras_intraspeech.worlds.toyhouse import ROOM_NAMES, ToyhouseEnv

KNOWN = (*ROOM_NAMES, "drum", "floor", "person", "red", "mushroom")
TEXT = "if is_there[drum]:\n  hand_me(drum)\nelse:\n  lift(ball)\ngo(ball)"


class Scripted:
    """Does what the expert does, and answers as `answer` says."""

    def __init__(self, answer):
        self.env, self.answer, self.seen = ToyhouseEnv(), answer, []

    def initial_state(self, count):
        return np.zeros((count, 1))

    def act(self, observations, state):
        self.seen += observations
        if self.env.task.name != "free":
            return [self.env.expert_action()], state
        return [{"move": 0, "text": self.answer(len(self.env.world.find("drum")))}], state

    def run(self, text, seed, filmed=0):
        self.program = parse(text, vocabulary(self.env, KNOWN))
        mission = draw_mission(self.program, self.env, seed)
        return run_in_houses(self, [mission], lambda: self.env, filmed)[0]


def test_the_agents_answer_picks_the_branch_in_one_continuing_house():
    agent = Scripted(lambda count: "yes" if count else "no")
    runs = [agent.run(TEXT, seed) for seed in range(6)]
    assert all(run.success for run in runs)
    assert {str(run.deeds[0]) for run in runs} == {"hand_me(drum)", "lift(ball)"}
    assert all(run.start["rooms"] == run.end["rooms"] and run.start != run.end for run in runs)
    assert all(set(observation) == {"image", "text"} for observation in agent.seen)


def test_a_wrong_answer_fails_even_if_every_subtask_succeeds():
    runs = [Scripted(lambda _: "no").run(TEXT, seed) for seed in range(6)]
    assert {(run.execution.status, run.success) for run in runs} == {("ended", x) for x in (0, 1)}
    assert {run.verdict for run in runs} == {
        "Completed",
        "Not completed: line 1 was answered wrongly",
    }


@pytest.mark.parametrize("said", ["yes", "no"])
def test_a_room_is_there_if_the_house_has_it(said):
    text = "if is_there[kitchen]:\n  go(ball)\nelse:\n  lift(ball)"
    runs = [Scripted(lambda _: said).run(text, seed) for seed in range(10)]
    kitchens = ["kitchen" in [room["name"] for room in run.start["rooms"]] for run in runs]
    assert set(kitchens) == {True, False}
    assert [run.success for run in runs] == [has == (said == "yes") for has in kitchens]


def test_asking_about_the_person_adds_no_other():
    for seed in range(4):
        run = Scripted(lambda _: "one").run("if env[person] == 1: go(ball)", seed)
        assert run.success and len(run.deeds) == 1


@pytest.mark.parametrize("word", ["floor", "red", "mushroom"])
@pytest.mark.parametrize("query", ["is_there[{}]", "env[{}] > 0"])
def test_a_word_that_the_house_cannot_answer_for_is_refused(query, word):
    with pytest.raises(ProgramError, match=f"line 1.*Unknown thing '{word}'"):
        parse(f"if {query.format(word)}: go(ball)", vocabulary(ToyhouseEnv(), KNOWN))


def test_a_count_is_compared_and_gibberish_is_no_answer():
    text = "if env[drum] >= 2:\n  go(ball)\nelse:\n  lift(ball)"
    assert all(Scripted(str).run(text, seed).success for seed in range(4))
    run = Scripted(lambda _: "blue").run(text, 0)
    assert (run.success, run.outcome(0)) == (False, 'no answer: it said "blue"')


@pytest.mark.parametrize(
    ("wait", "verdict"),
    [(0, 'failed: it said "done"'), (1, 'done: it said "done"'), (None, "failed: out of time")],
)
def test_a_stepwise_agent_must_itself_say_when_it_is_done(wait, verdict):
    class Reporting(Scripted):
        is_stepwise = True

        def act(self, observations, state):
            if observations[0]["text"] and wait is not None and (self.env.world.held or not wait):
                return [{"move": 0, "text": "done"}], state
            return super().act(observations, state)

    assert Reporting(str).run("lift(ball)", 0).outcome(0) == verdict
    if wait:
        run = Reporting(str).run("lift(ball)\ngo(ball)\nlift(duck)", 0)
        assert [run.outcome(1), run.outcome(2)] == [
            "done: it held that already",
            'failed: it said "done"',
        ]


def test_an_unfamiliar_toy_never_stands_alone():
    env = ToyhouseEnv()
    program = parse("lift(drum)", vocabulary(env))
    for seed in range(8):
        env.reset(options={"task": "free", "scene": draw_mission(program, env, seed).scene})
        assert [len(env.world.find(kind)) for kind in ("drum", "teddy")] == [1, 1]


def test_of_two_unfamiliar_toys_that_are_asked_about_only_one_is_missing():
    env, seen = ToyhouseEnv(), set()
    program = parse("if is_there[drum]: go(ball)\nif is_there[teddy]: lift(ball)", vocabulary(env))
    for seed in range(24):
        env.reset(options={"task": "free", "scene": draw_mission(program, env, seed).scene})
        seen.add(tuple(len(env.world.find(kind)) for kind in ("drum", "teddy")))
    assert seen == {(0, 1), (1, 0), (1, 1)}


def test_a_program_that_no_house_allows_is_refused():
    env = ToyhouseEnv(rooms=1)
    with pytest.raises(ValueError, match="on line 1, cannot be done"):
        draw_mission(parse("take_to_room(ball, kitchen)", vocabulary(env)), env, 0)


def test_the_film_marks_each_line_in_turn():
    agent = Scripted(lambda count: "yes" if count else "no")
    run = agent.run(TEXT, 0, filmed=1)
    gif, marked = Image.open(io.BytesIO(program_gif(agent.program, run))), []
    for index in range(gif.n_frames):
        gif.seek(index)
        edge = np.asarray(gif.convert("RGB"))[30:160:26, 428, 0]
        marked += (np.flatnonzero(edge > 60) + 1).tolist()
    lines = [step.node.line for step in run.execution.trace if step.request]
    assert list(dict.fromkeys(marked)) == lines


def test_generated_programs_branch_and_a_blind_guess_is_right_in_half():
    env, toys = ToyhouseEnv(), ("drum", "teddy")
    drawn = list(missions(env, toys, range(4)))
    assert blind_floor(drawn) == 0.5
    for program, *_ in drawn:
        assert program.queries() and len(program.calls()) >= 2
        assert {call.arguments[0] for call in program.calls()} <= set(toys)
