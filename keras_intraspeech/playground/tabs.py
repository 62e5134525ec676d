"""The four tabs of the page: their components, and what their events do."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from math import ceil
from pathlib import Path
from typing import Any

import gradio as gr
import keras
import numpy as np
from PIL import Image

from keras_intraspeech.data import read_image
from keras_intraspeech.data.sheets import contact_sheet
from keras_intraspeech.data.text import doubts_about, read_prompt
from keras_intraspeech.experience import evaluate, gridcraft_runs, toyhouse_programs, world_seeds
from keras_intraspeech.experience.film import Shot, draw_still, film_episode, make_gif
from keras_intraspeech.experience.frames import lesson_frames, stack, unlabeled_frames
from keras_intraspeech.experience.gridcraft_programs import VOCABULARY
from keras_intraspeech.experience.program_film import program_gif
from keras_intraspeech.experience.toyhouse_runs import run_in_houses
from keras_intraspeech.models import Agent, Captioner, ImageTransformer, ProgramAgent
from keras_intraspeech.playground.visitor import (
    AGENTS,
    FIGURE_7,
    Conversation,
    Visitor,
    is_loaded,
    shared,
)
from keras_intraspeech.programs import parse
from keras_intraspeech.workflows.teaching import STEPS, teach
from keras_intraspeech.worlds import SYNTHETIC
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.objects import TOY_SIZE, decode_objects
from keras_intraspeech.worlds.toyhouse.scene import House, Pose, Room, Thing

Changes = Iterator[dict[Any, Any]]
"""What a handler yields: new values, by component."""

_SECONDS_A_STEP = 0.15
_CONTROLS = ("turn_left", "forward", "turn_right", "backward", "grab", "put_down")
_LOG_LINES = 12
_MUSHROOM = """{"name": "mushroom", "parts": [
  {"shape": "cylinder", "center": [0, 0.3, 0],
   "size": [0.3, 0.6, 0.3], "color": [235, 230, 215]},
  {"shape": "sphere", "center": [0, 0.7, 0],
   "size": [1.0, 0.5, 1.0], "color": "main"}]}"""
_TRIALS, _SHOWN = 20, 8
_CAPTIONERS = {
    "Toyhouse frames": "captioner_toyhouse",
    "Photos": "captioner_flickr8k",
    "Aerial images": "captioner_aerial",
}
_SAMPLES, _PREVIEW = 8, 400
_PROGRAMS = {
    "Gridcraft": "while env[Iron] > 0:\n    mine(Iron)\nif is_there[River]:\n    mine(Wood)\n"
    "    build_bridge()\ngoto(1, 1)",
    "Toyhouse": "if is_there[drum]:\n    put_on(drum, table)\nelse:\n    go(ball)\nhand_me(teddy)",
}
_WORLDS = 1000


def talk_tab(page: gr.Blocks, visitor: gr.State) -> None:
    """Lays out the tab for giving the agent orders, and taking the controls."""
    with gr.Row():
        with gr.Column(scale=2):
            view = picture_box(format="png", elem_id="view")
            with gr.Row():
                controls = {
                    move: gr.Button(move.replace("_", " ").capitalize(), size="sm", min_width=80)
                    for move in _CONTROLS
                }
            log = message_box("Conversation", "conversation")
        with gr.Column(scale=1):
            order = gr.Textbox(label="An order or a question", placeholder="lift the teddy")
            with gr.Row():
                send = gr.Button("Send", variant="primary", min_width=80)
                stop, renew = (gr.Button(name, min_width=120) for name in ("Stop", "New house"))
            message = message_box("In this house", "house-message")
            info = "The paper's two know only go, lift and colours."
            who = gr.Radio(list(AGENTS), value="Ours", label="Agent", info=info)
            gr.Markdown("**The paper's Figure 7**")
            exchanges = [gr.Button(text, size="sm") for text in FIGURE_7]

    def shown(house: Conversation, shot: Shot, name: str) -> dict[Any, Any]:
        toys = sorted({toy.kind for toy in house.env.world.toys})
        rooms = " and a ".join(room.name for room in house.env.world.house.rooms)
        return {
            view: draw_still(shot, house.order, house.names, AGENTS[name]),
            log: "\n".join(house.log[-_LOG_LINES:]),
            message: f"A {rooms}, with: {', '.join(toys)}.",
        }

    def look(own: Visitor, name: str) -> Changes:
        house = own.house
        house.stop()
        if not is_loaded(AGENTS[name]):
            yield {message: "Loading the agent..."}
        yield shown(house, house.look(shared(Agent, AGENTS[name])), name)

    def start_over(own: Visitor, name: str) -> Changes:
        own.house.stop()
        own.house = Conversation(own.house.number + 1)
        yield from look(own, name)

    def move(which: str, own: Visitor, name: str) -> Changes:
        own.house.move(which)
        yield from look(own, name)

    def obey(own: Visitor, name: str, text: str) -> Changes:
        house, due = own.house, time.monotonic()
        for shot in house.obey(shared(Agent, AGENTS[name]), text):
            time.sleep(max(0, due - time.monotonic()))
            due = time.monotonic() + _SECONDS_A_STEP
            yield shown(house, shot, name)

    on = partial(wire, outputs=[view, log], message=message, trigger_mode="multiple")
    on([page.load, who.input, stop.click], look, [visitor, who])
    on([renew.click], start_over, [visitor, who])
    on([send.click, order.submit], obey, [visitor, who, order])
    for button in exchanges:
        on([button.click], obey, [visitor, who, button])
    for which, button in controls.items():
        on([button.click], partial(move, which), [visitor, who])


def house_with(text: str) -> tuple[ToyhouseEnv, Any]:
    """Returns an environment with the one toy that a text defines, and that toy's JSON."""
    objects = decode_objects(text.encode(), "The toy")
    # A string would be taken for a path.
    env = ToyhouseEnv(extra_objects=objects if isinstance(objects, list) else [objects])
    if len(env.setting.extra) != 1:
        raise ValueError("Define one toy here. `intraspeech teach` takes several.")
    return env, objects


def portraits(env: ToyhouseEnv, kind: str) -> np.ndarray:
    """Returns a toy from three sides, in three colours."""
    room, views = Room("playroom", -3, -3, 3, 3, (220, 220, 215), 0), []
    for heading, color in ((180, "red"), (135, "blue"), (90, "yellow")):
        toy = Thing(0, kind, color, 0, 0, 1.7, heading, (TOY_SIZE,) * 3)
        view = env.setting.renderer.draw(House([room], [], [toy], Pose(0, 0, 0)), 576, 432)
        views.append(view.image[140:350, 183:393])
    return np.concatenate(views, axis=1)


def teach_tab(page: gr.Blocks, visitor: gr.State) -> None:
    """Lays out the tab for designing a toy, and teaching the agent its name."""
    with gr.Row():
        text = gr.Textbox(_MUSHROOM, label="The toy, as JSON", lines=8, elem_id="toy")
        preview = picture_box("Preview", format="png", elem_id="preview")
    with gr.Row():
        captions = gr.Slider(5, 150, 150, step=1, label="Captions")
        steps = gr.Slider(3, STEPS, STEPS, step=1, label="Steps", info="All take some minutes.")
    with gr.Row():
        make, learn, trial = map(gr.Button, ("1. Make the lesson", "2. Teach", "3. Try the word"))
    message = message_box("Progress", "teach-message")
    gallery = gr.Gallery(
        label="The lesson", columns=_SHOWN, height=190, interactive=False, buttons=[]
    )
    with gr.Row():
        films = [picture_box(k, elem_id=k.lower()) for k in ("Before", "After")]
    gr.Markdown(SYNTHETIC)
    download = gr.File(label="The taught preset", interactive=False, elem_id="preset", height=100)

    def draw(json_text: str) -> Changes:
        env, _ = house_with(json_text)
        yield {preview: portraits(env, env.setting.extra[0]), message: ""}

    def make_lesson(own: Visitor, json_text: str, size: int) -> Changes:
        env, objects = house_with(json_text)
        word, seeds = env.setting.extra[0], world_seeds("train", "held_out")
        images, said = stack(lesson_frames(env, word, seeds), int(size))
        own.lesson = objects, images, said
        large = images[:_SHOWN].repeat(3, axis=1).repeat(3, axis=2)
        yield {
            gallery: list(zip(large, said, strict=False)),
            message: f"The lesson has {len(said)} captioned frames of the {word}.",
        }

    def teach_it(own: Visitor, budget: int) -> Changes:
        objects, images, said = own.made_lesson()
        env, budget, done = ToyhouseEnv(extra_objects=objects), int(budget), count(1)
        progress, word = gr.Progress(), env.setting.extra[0]
        progress(0, "Drawing frames")
        unlabeled = stack(unlabeled_frames(env, world_seeds("train", "frames")), 4 * budget)[0]
        tick = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda batch, logs: progress(
                next(done) / (1.25 * budget + 1), "Teaching"
            )
        )
        folder, pupil = own.file("my_agent"), shared(Agent, AGENTS["Ours"])
        options: Any = dict(words=[word], steps=budget, verbose=0, callbacks=[tick])
        taught = teach((images, said), pupil, folder, unlabeled, overwrite=True, **options)
        own.pupil, own.objects = taught.agent, objects
        archive = shutil.make_archive(str(folder), "zip", folder.parent, folder.name)
        yield {download: archive, message: f"It was taught {word}. Programs can now use the word."}

    def try_word(own: Visitor) -> Changes:
        objects = own.made_lesson()[0]
        env, lines = ToyhouseEnv(extra_objects=objects), list[str]()
        options = {"task": "lift", "target": (word := env.setting.extra[0])}
        agents = [shared(Agent, AGENTS["Ours"]), *[own.pupil] * (own.objects == objects)]
        yield {message: "Trying...", films[1]: None}
        for agent, film in zip(agents, films, strict=False):
            won = evaluate(agent, env, _TRIALS, options=options).success.hits
            lines.append(f"{film.label}: it lifted the {word} in {won} of {_TRIALS} houses.")
            gif = own.file(f"{film.elem_id}.gif")
            gif.write_bytes(make_gif([(film_episode(agent, env, 0, options), lines[-1])]))
            yield {film: str(gif), message: "\n".join(lines)}

    on = partial(wire, message=message)
    slow: Any = dict(show_progress="full", show_progress_on=message)
    on([page.load, text.change], draw, [text], [preview], trigger_mode="always_last")
    on([make.click], make_lesson, [visitor, text, captions], [gallery], **slow)
    on([learn.click], teach_it, [visitor, steps], [download], concurrency_limit=1, **slow)
    on([trial.click], try_word, [visitor], films)


def pictures_tab() -> None:
    """Lays out the tab for captioning an image, and drawing a caption."""
    with gr.Row():
        with gr.Column():
            info = "The last two need their vision tower to have been downloaded."
            kind = gr.Radio(list(_CAPTIONERS), value="Toyhouse frames", label="For", info=info)
            # Gradio's own image input would convert the file before our reader saw it.
            upload = gr.File(label="An image", height=120, elem_id="upload")
            seen = picture_box(height=260)
            caption = message_box("Caption", "caption")
        with gr.Column():
            text = gr.Textbox("a red drum on a table", label="A caption to draw")
            draw = gr.Button("Imagine", variant="primary")
            sheet = picture_box(format="png", elem_id="sheet")
            remark = message_box("Remark", "remark")

    seeds = count()

    def describe(file: str | None, name: str) -> Changes:
        yield {seen: None, caption: ""}
        if file is not None:
            try:
                image = read_image(file)
            except ValueError as error:
                raise ValueError(str(error).replace(file, Path(file).name)) from error
            scale = _PREVIEW / max(image.shape[:2])
            small = Image.fromarray(image).resize(
                (ceil(scale * image.shape[1]), ceil(scale * len(image)))
            )
            yield {seen: small, caption: "Captioning..."}
            yield {caption: shared(Captioner, _CAPTIONERS[name]).generate([image])[0]}

    def imagine(typed: str) -> Changes:
        prompt = read_prompt(typed)
        yield {remark: "Drawing..."}
        painter = shared(ImageTransformer, "image_transformer_toyhouse")
        remarks = doubts_about(prompt, painter.preprocessor)
        drawn = contact_sheet(painter.generate([prompt] * _SAMPLES, seed=next(seeds)))
        yield {sheet: drawn, remark: " ".join([*remarks, "Its toys are rough sketches."])}

    wire([upload.change, kind.input], describe, [upload, kind], [seen], caption)
    wire([draw.click, text.submit], imagine, [text], [sheet], remark)


def programs_tab(visitor: gr.State) -> None:
    """Lays out the tab for running a program in either world."""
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


def message_box(label: str, name: str) -> gr.Textbox:
    """Returns a place for messages. A text box shows any text as it is, and never as markup."""
    return gr.Textbox(label=label, interactive=False, elem_id=name, max_lines=12)


def picture_box(label: str | None = None, **options: Any) -> gr.Image:
    """Returns a place for a picture, which can be downloaded and not changed."""
    options = {"label": label, "show_label": label is not None, **options}
    return gr.Image(interactive=False, buttons=["download"], **options)


def wire(
    events: Sequence[Any],
    handler: Callable[..., Changes],
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    message: gr.Textbox,
    **options: Any,
) -> Any:
    """Runs `handler` on each event, and shows a `ValueError` or an `OSError` in `message`."""

    def guarded(*values: Any) -> Changes:
        try:
            yield from handler(*values)
        except (ValueError, OSError) as error:
            yield {message: str(error)}

    options = {"show_progress": "hidden", "concurrency_limit": 4, **options}
    return gr.on(events, guarded, inputs, [*outputs, message], api_visibility="private", **options)
