"""An `Agent` running programs in Toyhouse, as both perception and policy."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from keras_intraspeech.experience.play import Game, check_moves, results_of, until_it_ends
from keras_intraspeech.experience.toyhouse_programs import QUESTIONS, HouseMission, kinds_in, truth
from keras_intraspeech.programs import Call, Execution, Query, is_completed
from keras_intraspeech.programs.interpreter import ProgramRun
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.env import STEPS_PER_ROOM
from keras_intraspeech.worlds.toyhouse.orders.guide import DONE

IN_HAND = "it held that already"


def run_in_houses(
    agent: Any,
    missions: Sequence[HouseMission],
    make_env: Callable[[], ToyhouseEnv] = ToyhouseEnv,
    filmed: int = 0,
    on_episode: Callable[[], None] = lambda: None,
) -> list[ProgramRun]:
    """Runs each program in its house. Each condition and subtask becomes an order in words.

    A stepwise agent says when each subtask is done. For any other, the world's checker does.

    Args:
        agent: A `kis.Agent`. It is shown pixels and words, and nothing else.
        missions: One for each episode.
        make_env: Gives the houses their rooms and extra objects.
        filmed: How many of the first runs keep their frames.
        on_episode: Is called as each ends.
    """

    reports = getattr(agent, "is_stepwise", False)

    def visit(number: int, env: ToyhouseEnv) -> Game[ProgramRun]:
        check_moves(agent, env)
        program, scene, seed = missions[number]
        env.reset(seed=seed, options={"task": "free", "scene": scene})
        run, truths = ProgramRun(Execution(program), env.scene()), [partial(truth, kinds_in(env))]

        def film() -> None:
            if number < filmed:
                run.film(env.view())

        while (request := run.execution.request) is not None:
            # A moment of silence, so that an order which is repeated is heard as a new one.
            yield {"image": env.world.view.image.copy(), "text": ""}
            if isinstance(request, Query):
                yield from _ask(env, run, request, film)
            elif (yield from _order(env, run, request, film, reports)):
                truths.append(partial(truth, kinds_in(env)))
        film()
        run.end, run.success = env.scene(), is_completed(program, run.deeds, truths)
        on_episode()
        return run

    visits = (partial(visit, number) for number in range(len(missions)))
    return results_of(agent, make_env, visits)


def _ask(env: ToyhouseEnv, run: ProgramRun, query: Query, film: Callable[[], Any]) -> Game[None]:
    question = QUESTIONS[query.source](query.subject)
    # As a task without a checker, so that the true answer cannot reach the program.
    observation, _ = env.instruct("free", instruction=question.instruction(env.np_random))
    film()
    end = yield from until_it_ends(env, observation, lambda action: film() or action["text"] != "")
    answer = question.named_answer(said := end.action["text"])
    holds = query.holds(question.answers.index(answer)) if answer in question.answers else None
    run.answer(holds, truth(kinds_in(env), query), f'it said "{said}"' if said else "out of time")


def _order(
    env: ToyhouseEnv, run: ProgramRun, call: Call, film: Callable[[], Any], reports: bool
) -> Game[bool]:
    for kind in {*call.arguments} & {*env.setting.specs}:
        if call.name not in ("ask_exists", "ask_count") and not env.world.find(str(kind)):
            run.reply(False, f"this house has no {kind}")
            return False
    try:
        observation, _ = env.instruct(call.name, *map(str, call.arguments))
    except ValueError as error:
        run.reply(False, str(error))
        return False
    film()
    held = env.world.held
    for _ in range(STEPS_PER_ROOM * len(env.world.house.rooms)):
        action = yield observation
        observation, _, is_judged, _, info = env.step(action)
        film()
        if has_ended := bool(action["text"]) if reports else is_judged:
            break
    remark = f'it said "{said}"' if (said := action["text"]) else "out of time" * (not has_ended)
    is_kept = held and held is env.world.held and call.arguments == (held.kind,)
    if is_in_hand := bool(reports and is_kept and said == DONE and call.name in ("go", "lift")):
        remark = IN_HAND
    if is_done := is_in_hand or (has_ended and info["success"]):
        run.deeds.append(Call(env.task.name, env.task.arguments))
    elif info["chosen"] and is_judged and not info["success"]:
        taken = " and the ".join(filter(None, (info["chosen"], info["chosen_destination"])))
        remark = f"it chose the {taken}"
    run.reply(is_done, remark)
    return is_done
