"""The tab for making a toy, and for teaching the agent its name."""

import base64
import html
import io
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from itertools import takewhile
from typing import Any

import gradio as gr
import numpy as np
from PIL import Image

from keras_intraspeech.experience import evaluate, world_seeds
from keras_intraspeech.experience.film import film_episode, make_gif
from keras_intraspeech.experience.frames import lesson_frames, stack
from keras_intraspeech.models import Agent
from keras_intraspeech.playground.toys import portraits, typed_toy, uploaded_toy
from keras_intraspeech.playground.visitor import AGENTS, Run, Visitor, shared
from keras_intraspeech.playground.widgets import Changes, message_box, picture_box, wire
from keras_intraspeech.workflows.teaching import KEPT_FRAMES, teach
from keras_intraspeech.worlds import SYNTHETIC
from keras_intraspeech.worlds.toyhouse import COLORS, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.objects import AXES, SHAPES, ObjectSpec, dump_objects

_MUSHROOM = """{"name": "mushroom", "parts": [
  {"shape": "cylinder", "center": [0, 0.3, 0],
   "size": [0.3, 0.6, 0.3], "color": [235, 230, 215]},
  {"shape": "sphere", "center": [0, 0.7, 0],
   "size": [1.0, 0.5, 1.0], "color": "main"}]}"""
_FIELDS = f"""
- **name** is one word that the agent does not know, and **parts** are the toy's solids.
- **shape** is one of {", ".join(SHAPES)}.
- **center** is a part's middle, as x, y and z. The toy's box spans -0.5 to 0.5 in x (across) and z
  (to the front), and 0 to 1 in y (up).
- **size** is its full extent along x, y and z.
- **color** is "main" for the colour that each house draws for the toy, or red, green and blue from
  0 to 255, or one of {", ".join(COLORS)}.
- **axis** is where a cylinder or a cone points: one of {", ".join(AXES)}. It is y if left out.
"""
_FILES = """Choose a GLB or STL file, a glTF file with its .bin and textures, or an OBJ file with
its .mtl and textures. Each may have up to 50 MB."""
_TYPED, _MESH, _USUAL = "Type a toy", "Upload a mesh", "usual"
_CAPTIONS, _SHOWN, _TRIALS = 10, 14, 20
_LOCK = """(...inputs) => {
  document.querySelectorAll(".locks").forEach(part => part.inert = true)
  return inputs }"""
_UNLOCK = '() => document.querySelectorAll(".locks").forEach(part => part.inert = false)'
_ASK_BEFORE_LEAVING = "() => { window.hasWorkToLose = true }"
# A lesson seeds the whole process's random numbers, so lessons take turns.
_TEACHER = ThreadPoolExecutor(1)


def teach_tab(page: gr.Blocks, visitor: gr.State) -> None:
    """Lays it out."""
    with gr.Row():
        with gr.Column(elem_classes="locks", elem_id="editor"):
            source = gr.Radio([_TYPED, _MESH], value=_TYPED, label="The toy", container=False)
            with gr.Column() as typing:
                text = gr.Code(
                    _MUSHROOM, "json", label="JSON", wrap_lines=True, buttons=[], elem_id="toy"
                )
            with gr.Column(visible=False) as uploading:
                files = gr.File(label="Its files", file_count="multiple", elem_id="mesh")
                name = gr.Textbox(label="Name", placeholder="By default, the file's", max_lines=1)
                info = "The usual one is z for STL, and y for the others."
                up = gr.Radio([_USUAL, *AXES], value=_USUAL, label="Up axis", info=info)
                info = "Each house then colours it anew. A mesh with no colours always does this."
                painted = gr.Checkbox(label="Takes the drawn colour", info=info)
        with gr.Column():
            verdict = message_box("About this toy", "toy-message", lines=2)
            preview = picture_box(format="png", elem_id="preview", height=200)
    advice = gr.Markdown(_FIELDS)
    with gr.Column(elem_classes="locks"):
        captions = gr.Slider(5, KEPT_FRAMES, _CAPTIONS, step=1, label="Captions")
    with gr.Row():
        button: Any = partial(gr.Button, min_width=140, elem_classes="locks")
        learn, stop = button("Teach", variant="primary"), button("Stop", elem_classes=None)
        trial, forget = button("Try the word"), button("Forget words")
    message = message_box("Progress", "teach-message")
    download = gr.File(label="The taught preset", interactive=False, elem_id="preset")
    sheet = gr.HTML(elem_id="lesson", padding=False)
    with gr.Row():
        films = [picture_box(k, elem_id=k.lower(), min_width=300) for k in ("Before", "After")]
    gr.Markdown(SYNTHETIC)
    form: list[Any] = [source, text, files, name, up, painted]
    no_films = dict.fromkeys(films)

    def switch(way: str) -> Changes:
        yield {
            typing: gr.update(visible=way == _TYPED),
            uploading: gr.update(visible=way == _MESH),
            advice: _FIELDS if way == _TYPED else _FILES,
        }

    def draw(own: Visitor, *fields: Any) -> Changes:
        try:
            toy = _toy_in(own, *fields)
        except ValueError as error:
            yield {preview: None, verdict: str(error)}
        else:
            colors = "takes the drawn colour" if toy.has_main_color else "keeps its own colours"
            yield {preview: portraits(toy), verdict: f"This is the {toy.name}. It {colors}."}

    def teach_it(own: Visitor, size: int, *fields: Any) -> Changes:
        own.run = run = Run()
        toy = _toy_in(own, *fields)
        yield {message: "Making the lesson...", sheet: "", **no_films}
        lesson = _lesson(toy, int(size), own.lessons, run)
        yield {sheet: _figures(*lesson)}
        toys = own.toys | {toy.name: toy}
        folder = own.file("_".join(["agent", *toys]).encode()[:150].decode(errors="ignore"))
        options: Any = dict(words=[toy.name], objects=toy, verbose=0, on_progress=run.reach)
        job = _TEACHER.submit(teach, lesson, own.agent, folder, overwrite=True, **options)
        try:
            while wait([job], 0.3).not_done:
                if run.is_stopped:
                    if job.cancel():
                        run.check()
                    yield {message: "Stopping..."}
                elif job.running():
                    yield {message: f"Teaching the word {toy.name}: {1 - run.done:.0%} left."}
                else:
                    yield {message: "Waiting for another page's lesson to end..."}
        finally:
            # Gradio closes this generator when the page is left.
            run.is_stopped = True
        own.pupil, own.toys, own.lessons = job.result().agent, toys, own.lessons + 1
        archive = shutil.make_archive(str(folder), "zip", folder.parent, folder.name)
        done = f"It has been taught: {', '.join(toys)}. Try the word, or use it in a program."
        yield {download: archive, message: done}

    def try_word(own: Visitor, *fields: Any) -> Changes:
        own.run = run = Run()
        toy, lines = _toy_in(own, *fields), list[str]()
        if toy.name not in own.toys:
            raise ValueError(f"Teach the word {toy.name} first.")
        env = ToyhouseEnv(extra_objects=[*own.toys.values()])
        options = {"task": "lift", "target": toy.name}
        for agent, film in zip([shared(Agent, AGENTS["Ours"]), own.pupil], films, strict=True):
            left = f"Trying: {(len(films) - len(lines)) * _TRIALS} houses left."
            yield {message: "\n".join([*lines, left])}
            played = evaluate(
                agent, env, _TRIALS, options=options, on_episode=lambda _: run.check()
            )
            won = played.success.hits
            lines.append(f"{film.label}: it lifted the {toy.name} in {won} of {_TRIALS} houses.")
            gif = own.file(f"{film.elem_id}.gif")
            gif.write_bytes(make_gif([(film_episode(agent, env, 0, options), lines[-1])]))
            yield {film: str(gif), message: "\n".join(lines)}

    def halt(own: Visitor) -> Changes:
        own.run.is_stopped = True
        yield {}

    def start_over(own: Visitor) -> Changes:
        own.pupil, own.toys, own.lessons = None, {}, 0
        yield {download: None, sheet: "", message: "The agent is untaught again.", **no_films}

    gr.on([learn.click, text.input, name.input, files.upload], None, js=_ASK_BEFORE_LEAVING)
    on, edits = partial(wire, message=message), [field.change for field in form]
    on([source.change], switch, [source], [typing, uploading, advice], trigger_mode="always_last")
    on([stop.click], halt, [visitor], [])
    on([forget.click], start_over, [visitor], [download, sheet, *films])
    redraw = [page.load, download.change, *edits]
    wire(redraw, draw, [visitor, *form], [preview], verdict, trigger_mode="always_last")
    # The toy on the screen stays the one that is being taught or tried.
    locking = partial(on, js=_LOCK, concurrency_limit=None)
    for event in (
        locking([learn.click], teach_it, [visitor, captions, *form], [download, sheet, *films]),
        locking([trial.click], try_word, [visitor, *form], films),
    ):
        event.then(None, js=_UNLOCK)


def _toy_in(
    own: Visitor, way: str, text: str, files: list[str] | None, name: str, up: str, painted: bool
) -> ObjectSpec:
    """Returns the toy that the form holds now, or raises if it cannot be taught."""
    if way == _TYPED:
        toy = typed_toy(text or "")
    else:
        toy = uploaded_toy(files or [], name or "", None if up == _USUAL else up, painted)
    # A word's earlier frames are rehearsed with its later ones, so they must show the same toy.
    if toy.name in own.toys and dump_objects([toy]) != dump_objects([own.toys[toy.name]]):
        raise ValueError(
            f"The agent was taught {toy.name!r} with a different toy. Give this one another name, "
            'or press "Forget words".'
        )
    return toy


def _lesson(toy: ObjectSpec, size: int, seed: int, run: Run) -> tuple[np.ndarray, list[str]]:
    seeds = world_seeds("train", "held_out", seed)
    frames = lesson_frames(ToyhouseEnv(extra_objects=toy), toy.name, seeds)
    lesson = stack(takewhile(lambda _: not run.is_stopped, frames), size)
    run.check()
    return lesson


def _figures(images: np.ndarray, captions: list[str]) -> str:
    """Returns a lesson's first frames as HTML. Gradio's gallery would cut their captions short."""
    figures = []
    for image, caption in zip(images[:_SHOWN], captions, strict=False):
        Image.fromarray(image).save(file := io.BytesIO(), "PNG")
        content = base64.b64encode(file.getvalue()).decode()
        picture = f'<img alt="" src="data:image/png;base64,{content}">'
        figures.append(f"<figure>{picture}<figcaption>{html.escape(caption)}</figcaption></figure>")
    title = f"From the lesson's {len(captions)} captioned frames"
    return f'<h3>{title}</h3><div class="frames">{"".join(figures)}</div>'
