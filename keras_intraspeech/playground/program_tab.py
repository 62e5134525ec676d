"""The tab for running a program in either world, and for stepping through its film."""

from functools import partial
from typing import Any

import gradio as gr

from keras_intraspeech.experience import gridcraft_runs, toyhouse_programs, world_seeds
from keras_intraspeech.experience.film import evenly
from keras_intraspeech.experience.gridcraft_programs import VOCABULARY
from keras_intraspeech.experience.program_film import MOST_FRAMES, program_still
from keras_intraspeech.experience.toyhouse_runs import run_in_houses
from keras_intraspeech.models import ProgramAgent
from keras_intraspeech.playground.visitor import Visitor, shared
from keras_intraspeech.playground.widgets import Changes, message_box, picture_box, wire
from keras_intraspeech.programs import Vocabulary, parse
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv

_PROGRAMS = {
    "Gridcraft": "while env[Iron] > 0:\n    mine(Iron)\nif is_there[River]:\n    mine(Wood)\n"
    "    build_bridge()\ngoto(1, 1)",
    "Toyhouse": "if is_there[drum]:\n    put_on(drum, table)\nelse:\n    go(ball)\nhand_me(teddy)",
}
_WORLDS, _SECONDS_A_FRAME = 1000, 0.3


def manual(vocabulary: Vocabulary) -> str:
    """Lists the subtasks and the conditions of a world, and the names that they take."""
    kinds: dict[str, Any] = {}

    def kind(slot: Any) -> str:
        if isinstance(slot, range):
            return f"{slot[0]}..{slot[-1]}"
        kinds[slot.what] = slot.choices
        return slot.what

    calls = [
        f"{name}({', '.join(map(kind, slots))})" for name, slots in vocabulary.subtasks.items()
    ]
    asked = [f"{name}[{kind(slot)}]" for name, slot in vocabulary.tests.items()]
    asked += [f"{name}[{kind(slot)}] >= 2" for name, slot in vocabulary.counts.items()]
    names = [f"{what}: {', '.join(each)}" for what, each in kinds.items() if " or " not in what]
    return "\n".join([f"Subtasks: {', '.join(calls)}", f"Conditions: {', '.join(asked)}", *names])


def program_tab(visitor: gr.State) -> None:
    """Lays it out."""
    with gr.Row():
        with gr.Column(scale=1):
            world = gr.Radio(list(_PROGRAMS), value="Gridcraft", label="World")
            text = gr.Code(_PROGRAMS["Gridcraft"], label="Program", lines=8, elem_id="program")
            info = "The first run finds one that suits the program, and later runs keep it."
            seed = gr.Slider(0, _WORLDS - 1, 0, step=1, label="Which map", info=info)
            go = gr.Button("Run", variant="primary")
            words = message_box("What a program can say", "manual", value=manual(VOCABULARY))
        with gr.Column(scale=2):
            film = picture_box(format="png", elem_id="film")
            with gr.Row():
                buttons = (gr.Button(n, min_width=70) for n in ("Back", "Play", "Pause", "Next"))
                back, play, pause, onward = buttons
            trace = message_box("Trace", "trace")
    clock, shown_world = gr.Timer(_SECONDS_A_FRAME, active=False), gr.State("Gridcraft")

    def vocabulary(own: Visitor, name: str) -> Vocabulary:
        if name == "Gridcraft":
            return VOCABULARY
        env = ToyhouseEnv(extra_objects=[*own.toys.values()])
        return toyhouse_programs.vocabulary(env, own.agent.names)

    def choose(own: Visitor, name: str, before: str, written: str) -> Changes:
        own.programs[before], own.film = written, []
        yield {
            text: own.programs.get(name, _PROGRAMS[name]),
            shown_world: name,
            film: None,
            trace: "",
        }
        yield {words: manual(vocabulary(own, name))}

    def run(own: Visitor, name: str, number: int, written: str) -> Changes:
        own.film, known = [], vocabulary(own, name)
        yield {trace: "Running...", film: None, words: manual(known)}
        program, house = parse(written, known), world_seeds("test")[int(number)]
        make_env = partial(ToyhouseEnv, extra_objects=[*own.toys.values()])
        if (key := (name, house, [*own.toys.values()])) != own.mission[0]:
            own.drawn_for = written
            if name == "Gridcraft":
                own.mission = key, gridcraft_runs.draw_mission(program, house)
            else:
                own.mission = key, toyhouse_programs.draw_mission(program, make_env(), house)
        missions = [own.mission[1]._replace(program=program)]
        if name == "Gridcraft":
            agent = shared(ProgramAgent, "program_agent_gridcraft")
            (ran,) = gridcraft_runs.run_missions(agent, missions, 1)
        else:
            (ran,) = run_in_houses(own.agent, missions, make_env, 1)
        own.film = [
            partial(program_still, program, ran, f) for f in evenly(ran.frames, MOST_FRAMES)
        ]
        own.frame = 0
        lines = ["Line {line}: {text} {outcome}".format(**step) for step in ran.as_dict()["trace"]]
        if not ran.success and written != own.drawn_for:
            lines.append("This map was chosen for an earlier program. Try another.")
        yield {film: own.film[0](), trace: "\n".join([ran.verdict, *lines]), **playing(True)}

    def playing(is_on: bool) -> dict[Any, Any]:
        return {clock: gr.Timer(active=is_on)}

    def turn(by: int, goes_on: bool | None, own: Visitor) -> Changes:
        """Moves through the film. `goes_on` of None leaves it playing, until its end."""
        if not own.film:
            yield playing(False)
            return
        last = len(own.film) - 1
        own.frame = 0 if goes_on and own.frame == last else min(max(own.frame + by, 0), last)
        is_unchanged = goes_on is None and own.frame < last
        yield {film: own.film[own.frame](), **({} if is_unchanged else playing(bool(goes_on)))}

    inputs = [visitor, world, shown_world, text]
    wire([world.input], choose, inputs, [text, shown_world, film, words], trace)
    wire([go.click], run, [visitor, world, seed, text], [film, words, clock], trace)
    turns = {back.click: (-1, False), onward.click: (1, False), pause.click: (0, False)}
    for event, how in (turns | {play.click: (0, True), clock.tick: (1, None)}).items():
        wire([event], partial(turn, *how), [visitor], [film, clock], trace)
