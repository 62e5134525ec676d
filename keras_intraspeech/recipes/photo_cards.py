"""The card of a captioner that was trained on real images."""

from collections.abc import Mapping
from typing import Any

from keras_intraspeech.data.features import TowerPreprocessor
from keras_intraspeech.data.processes import in_first_process
from keras_intraspeech.presets import model_card
from keras_intraspeech.recipes.cards import table
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.photo_scores import METHODS, SCORE_HEADINGS, score_rows
from keras_intraspeech.recipes.photo_training import Trained, reuses_captioned


def save_captioner(
    job: Job,
    trained: Trained,
    name: str,
    summary: str,
    sections: Mapping[str, str] | None = None,
    **card: Any,
) -> None:
    """Saves the preset. `sections` add to or replace the card's; `card` is for `model_card`."""
    captioner, scores, counts = trained.captioner, trained.scores, trained.scores["images"]
    tower, trunk = None, "Its trunk is our ResNet."
    if isinstance(captioner.preprocessor, TowerPreprocessor):
        tower = captioner.preprocessor.tower.address
        trunk = f"It sees through the frozen `{tower}`, which is downloaded on first use."
    method = (
        f"{counts['validation']:,} validation images, decoded with `{captioner.default_sampler}`. "
        "They also chose between the two stages, so use `intraspeech evaluate` on a test set."
    )
    second = f"Unlabeled images: {counts['unlabeled']:,}."
    if reuses_captioned(counts["train"], counts["unlabeled"]):
        second += " The second stage therefore used the captioned ones."
    own = {
        "Scores": f"{table(SCORE_HEADINGS, score_rows(scores, scores['kept']))}\n\n{method}",
        "Training": f"{counts['captions']:,} captions of {counts['train']:,} images. "
        f"{second} These weights are the "
        f"{METHODS[scores['kept']].lower()} ones. {trunk} "
        f"{job.hardware}",
        "Limits": "It writes in lower case, and says something plausible of any image, true or "
        "not. It can repeat its training captions word for word, so sharing it may share those.",
    }
    text = model_card(
        name,
        "Captioner",
        f"{summary} It has {captioner.backbone.count_params():,} parameters of its own.",
        {**own, **(sections or {})},
        base_model=tower,
        parent=captioner.origin.card if captioner.origin else None,
        **card,
    )
    in_first_process(
        lambda: captioner.save_to_preset(job.out, "float16", text, description=summary)
    )
