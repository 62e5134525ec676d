"""The tab for captioning an image, and for drawing a caption."""

from itertools import count
from math import ceil
from pathlib import Path

import gradio as gr
from PIL import Image

from keras_intraspeech.data import read_image
from keras_intraspeech.data.sheets import contact_sheet
from keras_intraspeech.data.text import doubts_about, read_prompt
from keras_intraspeech.models import Captioner, ImageTransformer
from keras_intraspeech.playground.visitor import shared
from keras_intraspeech.playground.widgets import Changes, message_box, picture_box, wire

_CAPTIONERS = {
    "Toyhouse frames": "captioner_toyhouse",
    "Photos": "captioner_flickr8k",
    "Aerial images": "captioner_aerial",
}
_SAMPLES, _PREVIEW = 8, 400


def pictures_tab() -> None:
    """Lays it out."""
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
