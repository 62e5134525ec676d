"""How like Toyhouse's own captions a captioner's are: log-probability and CIDEr."""

import copy
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np

from keras_intraspeech.evaluation.cider import cider
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import captioned_frames, frames_showing, stack
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv

REFERENCES = 5
MAX_FRAMES, MAX_FRAMES_OF_A_WORD = 2000, 500


def score_wording(captioner: Any, env: ToyhouseEnv, split: str, frames: int) -> dict[str, float]:
    """Compares a captioner with the grammar, on `frames` views or the limits above.

    Returns:
        On views of known toys, with `REFERENCES` captions each: the mean `log_probability` of one
        of them, and the `cider` of its own caption. For each held-out kind,
        `KIND_log_probability`: that of captions which name it.
    """
    env, rng = copy.deepcopy(env), np.random.default_rng(0)
    views = islice(captioned_frames(env, world_seeds(split, "captions")), min(frames, MAX_FRAMES))
    # The house stands as it was drawn until the next view is asked for.
    drawn = [(view.image, [env.caption(rng) for _ in range(REFERENCES)]) for view in views]
    images, references = np.stack([image for image, _ in drawn]), [texts for _, texts in drawn]
    scores = {
        "log_probability": fmean(captioner.score(images, [texts[0] for texts in references])),
        "cider": cider(captioner.generate(images), references),
    }
    for kind in env.setting.held_out:
        showing = frames_showing(env, kind, world_seeds(split, "held_out"))
        pairs = stack(showing, min(frames, MAX_FRAMES_OF_A_WORD))
        scores[f"{kind}_log_probability"] = fmean(captioner.score(*pairs))
    return scores
