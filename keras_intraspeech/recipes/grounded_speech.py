"""The first half of `agent_toyhouse`: the speech model in which its words are grounded."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from keras_intraspeech.data import Tokenizer, jitter, mix
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.variety import varied_frames
from keras_intraspeech.models import Captioner
from keras_intraspeech.recipes.held_out import held_out_setting, house_for, names_in
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.settings import setting
from keras_intraspeech.recipes.speech_data import draw_labels
from keras_intraspeech.training import NamingTrainer, SentenceTrainer
from keras_intraspeech.worlds.toyhouse import KINDS, vocabulary


@dataclass(frozen=True)
class SpeechSettings:
    """The captions, and two stages: naming, then whole sentences through the frozen trunk.

    Attributes:
        held_out: Kinds of toy, with commas between.
        captions: Captioned frames of known toys, among strangers. None shows a held-out toy.
        held_out_captions: Captioned frames of each held-out toy. With the others they make the
            paper's 78,000.
        held_out_repeats: How often each of those is shown in a pass over the captions.
    """

    held_out: str = held_out_setting()
    captions: int = setting(77_700, 1, 200_000)
    held_out_captions: int = setting(150, 0, 10_000)
    held_out_repeats: int = setting(12, 1, 100)
    naming_steps: int = setting(14_000)
    sentence_steps: int = setting(2000)


def labeled_frames(settings: SpeechSettings, seed: int) -> tuple[np.ndarray, list[str]]:
    """Returns every captioned frame that the recipe sees, as often as one pass shows it."""
    env = house_for(settings)
    known = varied_frames(world_seeds("train", "captions", seed), env.setting.held_out, True)
    return draw_labels(env, settings, seed, known).repeating(settings.held_out_repeats)


def new_captioner(dtype: str = "float32") -> Captioner:
    """Returns an untrained captioner with a token for each word of the captions and the tasks."""
    tokenizer = Tokenizer.from_words([*vocabulary(), *KINDS])
    return Captioner.from_tokenizer(tokenizer, channels=(32, 48, 96), blocks=(0, 1, 1), dtype=dtype)


def train_speech(job: Job, captioner: Captioner) -> list[int]:
    """Trains a captioner in place, and returns the tokens that its captions used as names."""
    job.tell("Drawing captioned frames")
    settings, labeled = job.settings, labeled_frames(job.settings, job.seed)
    twin = new_captioner(job.speed.dtype)
    twin.backbone.set_weights(captioner.backbone.get_weights())
    try:
        data = mix(labeled, None, 64, augment=partial(jitter, shrink=0.3), seed=job.seed)
        job.fit("naming", NamingTrainer(twin, 0.2), data, settings.naming_steps, 1e-2, 0.03)
        data = mix(labeled, None, 32, augment=jitter, seed=job.seed + 1)
        job.fit("sentences", SentenceTrainer(twin), data, settings.sentence_steps, 4e-3, 0.02)
    finally:
        captioner.backbone.set_weights(twin.backbone.get_weights())
    return names_in(labeled[1], captioner.preprocessor, settings)
