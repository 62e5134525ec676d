"""The tabs for teaching a word, and for captioning and imagining."""

import shutil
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
from keras_intraspeech.experience import evaluate, world_seeds
from keras_intraspeech.experience.film import film_episode, make_gif
from keras_intraspeech.experience.frames import lesson_frames, stack, unlabeled_frames
from keras_intraspeech.models import Agent, Captioner, ImageTransformer
from keras_intraspeech.playground.visitor import (
    AGENTS,
    Visitor,
    shared,
)
from keras_intraspeech.playground.widgets import Changes, message_box, picture_box, wire
from keras_intraspeech.workflows.teaching import STEPS, teach
from keras_intraspeech.worlds import SYNTHETIC
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.objects import TOY_SIZE, decode_objects
from keras_intraspeech.worlds.toyhouse.scene import House, Pose, Room, Thing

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
        yield {sheet: drawn, remark: " ".join(remarks)}

    wire([upload.change, kind.input], describe, [upload, kind], [seen], caption)
    wire([draw.click, text.submit], imagine, [text], [sheet], remark)
