"""Captioning an image, and drawing a caption."""

from pathlib import Path

import gradio as gr
import numpy as np

from keras_intraspeech.data import read_image
from keras_intraspeech.data.sheets import contact_sheet
from keras_intraspeech.data.tokenizer import words_of
from keras_intraspeech.models import Captioner, ImageTransformer
from keras_intraspeech.playground.visitor import shared
from keras_intraspeech.playground.wiring import Changes, message_box, wire

_CAPTIONERS = {
    "Toyhouse frames": "captioner_toyhouse",
    "Photos": "captioner_flickr8k",
    "Aerial images": "captioner_aerial",
}
_MAX_CHARACTERS, _SAMPLES = 1000, 8


def lay_out() -> None:
    """Adds the tab's components and events."""
    with gr.Row():
        with gr.Column():
            info = "The last two download a vision tower from the Hugging Face Hub when first used."
            kind = gr.Radio(list(_CAPTIONERS), value="Toyhouse frames", label="For", info=info)
            # Gradio's own image input would convert the file before our reader saw it.
            upload = gr.File(label="An image", height=120, elem_id="upload")
            seen = gr.Image(show_label=False, interactive=False, buttons=["download"], height=260)
            caption = message_box("Caption", "caption")
        with gr.Column():
            text = gr.Textbox("a red drum on a table", label="A caption to draw")
            draw = gr.Button("Imagine", variant="primary")
            sheet = gr.Image(
                show_label=False,
                interactive=False,
                buttons=["download"],
                format="png",
                elem_id="sheet",
            )
            remark = message_box("Remark", "remark")

    def describe(file: str | None, name: str) -> Changes:
        yield {seen: None, caption: ""}
        if file is not None:
            try:
                image = read_image(file)
            except ValueError as error:
                raise ValueError(str(error).replace(file, Path(file).name)) from error
            captioner = shared(Captioner, _CAPTIONERS[name])
            yield {seen: image, caption: captioner.generate([image])[0]}

    def imagine(typed: str) -> Changes:
        if len(typed) > _MAX_CHARACTERS or not (words := words_of(typed)):
            raise ValueError(f"Type a few words, in at most {_MAX_CHARACTERS:,} characters.")
        yield {remark: "Drawing..."}
        painter = shared(ImageTransformer, "image_transformer_toyhouse")
        strange = [word for word in words if painter.preprocessor.tokenizer.count(word) > 1]
        images = painter.generate([" ".join(words)] * _SAMPLES)
        said = f"It may not know: {', '.join(strange)}. " * bool(strange)
        yield {
            sheet: np.asarray(contact_sheet(images)),
            remark: f"{said}It draws colours better than shapes.",
        }

    wire([upload.change, kind.input], describe, [upload, kind], [seen], caption)
    wire([draw.click, text.submit], imagine, [text], [sheet], remark)
