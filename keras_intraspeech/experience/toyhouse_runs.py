"""An `Agent` running programs in Toyhouse, as both perception and policy."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from keras_intraspeech.experience.program_runs import Frame, ProgramRun
from keras_intraspeech.experience.toyhouse_programs import QUESTIONS, HouseMission, kinds_in, truth
from keras_intraspeech.programs import Call, Execution, Program, Query, is_completed
from keras_intraspeech.worlds.toyhouse import MOVES, ToyhouseEnv

REPEAT_PENALTY = 1.5
"""A move's logit falls by this each time that it was made from the same frame under one order."""


class Repeats:
    """The moves that were made under one order, by the frame that each was made from."""

    def __init__(self) -> None:
        self._made = defaultdict[bytes, np.ndarray](lambda: np.zeros(len(MOVES)))

    def at(self, observation: Mapping[str, Any]) -> np.ndarray:
        """Returns how often each move has been made from this very frame."""
        return self._made[observation["image"].tobytes()]

    def add(self, observation: Mapping[str, Any], move: int) -> None:
        """Counts one."""
        self.at(observation)[move] += 1


_AT_ONCE = 64


class _Visit:
    """One program in one continuing house. Each of its requests becomes an order in words."""

    observation: dict[str, Any]
    repeats: Repeats

    def __init__(self, program: Program, env: ToyhouseEnv, filmed: bool) -> None:
        self.program, self.env, self.filmed = program, env, filmed
        self.run = ProgramRun(Execution(program), env.scene())
        self.truths = [partial(truth, kinds_in(env))]
        self._give_order()

    def step(self, action: dict[str, Any]) -> bool:
        """Acts, and says whether that ended the order."""
        self.repeats.add(self.observation, action["move"])
        self.observation, _, terminated, truncated, info = self.env.step(action)
        request, run, said = self.run.execution.request, self.run, action["text"]
        self._film()
        if not (terminated or truncated or (said and isinstance(request, Query))):
            return False
        remark = f'it said "{said}"' if said else "out of time" * truncated
        if isinstance(request, Query):
            question = QUESTIONS[request.source](request.subject)
            answer = question.named_answer(said)
            is_valid = answer in question.answers
            run.reply(request.holds(question.answers.index(answer)) if is_valid else None, remark)
        else:
            if info["success"]:
                run.deeds.append(Call(self.env.task.name, self.env.task.arguments))
                self.truths.append(partial(truth, kinds_in(self.env)))
            elif info["chosen"] and not truncated:
                taken = " and the ".join(filter(None, (info["chosen"], info["chosen_destination"])))
                remark = f"it chose the {taken}"
            run.reply(info["success"], remark)
        self._give_order()
        return True

    def _give_order(self) -> None:
        env, run = self.env, self.run
        request = run.execution.request
        self.repeats = Repeats()
        try:
            if isinstance(request, Query):
                # As a task without a checker, so that the true answer cannot reach the program.
                question = QUESTIONS[request.source](request.subject).instruction(env.np_random)
                self.observation, _ = env.instruct("free", instruction=question)
            elif request is not None:
                self.observation, _ = env.instruct(request.name, *map(str, request.arguments))
        except ValueError as error:
            run.reply(False, str(error))
        self._film()
        if run.execution.request is None:
            run.end, run.success = env.scene(), is_completed(self.program, run.deeds, self.truths)

    def _film(self) -> None:
        if self.filmed:
            self.run.frames.append(Frame(self.env.view(), len(self.run.execution.trace)))


def run_in_houses(
    agent: Any,
    missions: Sequence[HouseMission],
    make_env: Callable[[], ToyhouseEnv] = ToyhouseEnv,
    filmed: int = 0,
    on_episode: Callable[[], None] = lambda: None,
    repeat_penalty: float = REPEAT_PENALTY,
) -> list[ProgramRun]:
    """Runs each program in its house.

    Args:
        agent: A `kis.Agent`. It is shown pixels and words, and nothing else.
        missions: One for each episode.
        make_env: Gives the houses their rooms and extra objects.
        filmed: How many of the first runs keep their frames.
        on_episode: Is called as each ends.
        repeat_penalty: See `REPEAT_PENALTY`.
    """
    envs, runs = [make_env() for _ in missions[:_AT_ONCE]], list[ProgramRun]()
    episodes = iter(missions)
    while len(runs) < len(missions):
        visits = []
        for env, (program, scene, seed) in zip(envs, episodes, strict=False):
            env.reset(seed=seed, options={"task": "free", "scene": scene})
            visits.append(_Visit(program, env, len(runs) < filmed))
            runs.append(visits[-1].run)
        _play(agent, visits, on_episode, repeat_penalty)
    return runs


def _play(
    agent: Any, visits: Sequence[_Visit], on_episode: Callable[[], None], penalty: float
) -> None:
    state = agent.initial_state(len(visits))
    while rows := [row for row, v in enumerate(visits) if v.run.execution.request is not None]:
        seen = [visits[row].observation for row in rows]
        penalties = penalty * np.stack(
            [visits[row].repeats.at(visits[row].observation) for row in rows]
        )
        actions, state[rows] = agent.act(seen, state[rows], penalties=penalties)
        for row, action in zip(rows, actions, strict=True):
            if visits[row].step(action):
                state[row] = agent.initial_state(1)[0]
                if visits[row].run.execution.request is None:
                    on_episode()
