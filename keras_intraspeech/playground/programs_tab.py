"""Running a program in either world."""

from functools import partial

import gradio as gr

from keras_intraspeech.experience import gridcraft_runs, toyhouse_programs, world_seeds
from keras_intraspeech.experience.gridcraft_programs import VOCABULARY
from keras_intraspeech.experience.program_film import program_gif
from keras_intraspeech.experience.toyhouse_runs import run_in_houses
from keras_intraspeech.models import Agent, ProgramAgent
from keras_intraspeech.playground.visitor import (
    AGENTS,
    Changes,
    Visitor,
    message_box,
    picture_box,
    shared,
    wire,
)
from keras_intraspeech.programs import parse
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv

_PROGRAMS = {
    "Gridcraft": "while env[Iron] > 0:\n    mine(Iron)\nif is_there[River]:\n    mine(Wood)\n"
    "    build_bridge()\ngoto(1, 1)",
    "Toyhouse": "if is_there[drum]:\n    put_on(drum, table)\nelse:\n    go(ball)\nhand_me(teddy)",
}
_WORLDS = 1000


def lay_out(visitor: gr.State) -> None:
    """Adds the tab's components and events."""
    with gr.Row():
        with gr.Column(scale=1):
            world = gr.Radio(list(_PROGRAMS), value="Gridcraft", label="World")
            texts = [
                gr.Textbox(text, label=f"{name} program", lines=9, visible=name == "Gridcraft")
                for name, text in _PROGRAMS.items()
            ]
            seed = gr.Slider(0, _WORLDS - 1, 0, step=1, label="Which world")
            go = gr.Button("Run", variant="primary")
        with gr.Column(scale=2):
            film = picture_box(elem_id="film")
            trace = message_box("Trace", "trace")

    def choose(name: str) -> Changes:
        yield {box: gr.update(visible=n == name) for n, box in zip(_PROGRAMS, texts, strict=True)}

    def run(own: Visitor, name: str, number: int, crafting: str, tidying: str) -> Changes:
        yield {trace: "Running...", film: None}
        house = world_seeds("test")[int(number)]
        if name == "Gridcraft":
            program = parse(crafting, VOCABULARY)
            agent = shared(ProgramAgent, "program_agent_gridcraft")
            missions = [gridcraft_runs.draw_mission(program, house)]
            (ran,) = gridcraft_runs.run_missions(agent, missions, 1)
        else:
            make_env = partial(ToyhouseEnv, extra_objects=own.objects)
            agent = shared(Agent, AGENTS["Ours"]) if own.pupil is None else own.pupil
            program = parse(tidying, toyhouse_programs.vocabulary(env := make_env(), agent.names))
            mission = toyhouse_programs.draw_mission(program, env, house)
            (ran,) = run_in_houses(agent, [mission], make_env, 1)
        (gif := own.file("program.gif")).write_bytes(program_gif(program, ran))
        lines = ["Line {line}: {text} {outcome}".format(**step) for step in ran.as_dict()["trace"]]
        yield {film: str(gif), trace: "\n".join([ran.verdict, *lines])}

    wire([world.input], choose, [world], texts, trace)
    wire([go.click], run, [visitor, world, seed, *texts], [film], trace)
