"""An `Agent` running programs in Toyhouse, as both perception and policy."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from keras_intraspeech.experience.play import FORGET, Game, check_moves, results_of, until_it_ends
from keras_intraspeech.experience.toyhouse_programs import QUESTIONS, HouseMission, kinds_in, truth
from keras_intraspeech.programs import Call, Execution, Query, is_completed
from keras_intraspeech.programs.interpreter import ProgramRun
from keras_intraspeech.worlds.toyhouse import MOVES, ToyhouseEnv

REPEAT_PENALTY = 1.5
"""A move's logit falls by this each time that it was made from the same frame under one order."""


class Restless:
    """Keeps an agent from walking in circles. Its state also counts the moves made from each frame.

    Args:
        agent: A `kis.Agent`.
        penalty: What a move's logit loses for each time that it was made from the same frame.
        **options: More arguments for the agent's `act`.
    """

    def __init__(self, agent: Any, penalty: float = REPEAT_PENALTY, **options: Any) -> None:
        self._agent, self._penalty, self._options = agent, penalty, options

    def initial_state(self, count: int) -> np.ndarray:
        """Returns an empty memory for each of `count` episodes."""
        rows, no_moves = self._agent.initial_state(count), partial(np.zeros, len(MOVES))
        return np.array([{"memory": row, "made": defaultdict(no_moves)} for row in rows])

    def act(self, seen: Sequence[Mapping[str, Any]], state: np.ndarray) -> tuple[Any, np.ndarray]:
        """Returns an action for each observation, and the state, which is changed in place."""
        made = [row["made"][each["image"].tobytes()] for row, each in zip(state, seen, strict=True)]
        memories, penalties = np.stack([r["memory"] for r in state]), self._penalty * np.stack(made)
        actions, memories = self._agent.act(seen, memories, penalties=penalties, **self._options)
        for row, counts, action, memory in zip(state, made, actions, memories, strict=True):
            counts[action["move"]] += 1
            row["memory"] = memory
        return actions, state


def run_in_houses(
    agent: Any,
    missions: Sequence[HouseMission],
    make_env: Callable[[], ToyhouseEnv] = ToyhouseEnv,
    filmed: int = 0,
    on_episode: Callable[[], None] = lambda: None,
    repeat_penalty: float = REPEAT_PENALTY,
) -> list[ProgramRun]:
    """Runs each program in its house. Each condition and subtask becomes an order in words.

    Args:
        agent: A `kis.Agent`. It is shown pixels and words, and nothing else.
        missions: One for each episode.
        make_env: Gives the houses their rooms and extra objects.
        filmed: How many of the first runs keep their frames.
        on_episode: Is called as each ends.
        repeat_penalty: See `REPEAT_PENALTY`.
    """

    def visit(number: int, env: ToyhouseEnv) -> Game[ProgramRun]:
        check_moves(agent, env)
        program, scene, seed = missions[number]
        env.reset(seed=seed, options={"task": "free", "scene": scene})
        run, truths = ProgramRun(Execution(program), env.scene()), [partial(truth, kinds_in(env))]

        def film() -> None:
            if number < filmed:
                run.film(env.view())

        while (request := run.execution.request) is not None:
            yield FORGET
            if isinstance(request, Query):
                yield from _ask(env, run, request, film)
            elif (yield from _order(env, run, request, film)):
                truths.append(partial(truth, kinds_in(env)))
        film()
        run.end, run.success = env.scene(), is_completed(program, run.deeds, truths)
        on_episode()
        return run

    visits = (partial(visit, number) for number in range(len(missions)))
    return results_of(Restless(agent, repeat_penalty), make_env, visits)


def _ask(env: ToyhouseEnv, run: ProgramRun, query: Query, film: Callable[[], Any]) -> Game[None]:
    question = QUESTIONS[query.source](query.subject)
    # As a task without a checker, so that the true answer cannot reach the program.
    observation, _ = env.instruct("free", instruction=question.instruction(env.np_random))
    film()
    end = yield from until_it_ends(env, observation, lambda action: film() or action["text"] != "")
    answer = question.named_answer(said := end.action["text"])
    holds = query.holds(question.answers.index(answer)) if answer in question.answers else None
    run.reply(holds, f'it said "{said}"' if said else "out of time")


def _order(env: ToyhouseEnv, run: ProgramRun, call: Call, film: Callable[[], None]) -> Game[bool]:
    try:
        observation, _ = env.instruct(call.name, *map(str, call.arguments))
    except ValueError as error:
        run.reply(False, str(error))
        return False
    film()
    end = yield from until_it_ends(env, observation, lambda _: film())
    info, said = end.info, end.action["text"]
    remark = f'it said "{said}"' if said else "out of time" * end.truncated
    if info["success"]:
        run.deeds.append(Call(env.task.name, env.task.arguments))
    elif info["chosen"] and not end.truncated:
        taken = " and the ".join(filter(None, (info["chosen"], info["chosen_destination"])))
        remark = f"it chose the {taken}"
    run.reply(info["success"], remark)
    return info["success"]
