"""Training the `_paper_size` models in Toyhouse, with the paper's objectives and optimiser."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras

from keras_intraspeech.data import mix
from keras_intraspeech.models import (
    VQVAE,
    Agent,
    Captioner,
    ImageTransformer,
    LanguagePrior,
    Listener,
)
from keras_intraspeech.recipes import paper_agent
from keras_intraspeech.recipes.held_out import check_unfamiliar, held_out_setting, house_for
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.settings import setting
from keras_intraspeech.recipes.speech_data import draw_labels, draw_unlabeled
from keras_intraspeech.training import (
    AgentTrainer,
    ContrastiveSpeech,
    ImageTrainer,
    PriorTrainer,
    Trainer,
    VQVAETrainer,
)

_SPEECH: dict[Any, str] = {
    Captioner: "captioner_paper_size",
    Listener: "listener_paper_size",
    LanguagePrior: "prior_paper_size",
}


@dataclass(frozen=True)
class Settings:
    """The paper's figures, but for those that it does not give and the number of frames.

    Attributes:
        steps: With 0, only the architecture is written. The paper took up to 150,000.
        sequence_length, agent_rows, prior_steps: Ours. A row is 32 steps of episodes.
        captions, held_out_captions, unlabeled: Frames, each of which takes 21 kB of memory.
        vqvae: The trained preset that an image transformer needs.
        captioner: The preset that narrates an agent's `episodes`.
    """

    vocabulary_size: int = setting(4000, 1000, 100_000)
    sequence_length: int = setting(32, 2, 1024)
    steps: int = setting(0)
    prior_steps: int = setting(2000, 1)
    learning_rate: float = setting(2e-4, 0, 1)
    batch_size: int = setting(128, 1, 65_536)
    unlabeled_batch_size: int = setting(2048, 1, 65_536)
    agent_rows: int = setting(16, 1, 4096)
    held_out: str = held_out_setting()
    captions: int = setting(78_000, 1, 1_000_000)
    held_out_captions: int = setting(150, 0, 10_000)
    unlabeled: int = setting(500_000, 1, 4_000_000)
    episodes: int = setting(100_000, 1, 200_000)
    vqvae: str = ""
    captioner: str = "captioner_toyhouse"


def train_at_paper_size(job: Job, model: Any, new_model: Callable[[str], Any]) -> None:
    """Trains a model in place. `new_model` makes any others that it needs, by their names."""
    settings, env, seed = job.settings, house_for(job.settings), job.seed
    size, rate = settings.batch_size, settings.learning_rate
    if isinstance(model, ImageTransformer) and not settings.vqvae:
        raise ValueError("Train vqvae_paper_size first, and name it with --set vqvae=DIR.")
    if isinstance(model, Agent):
        check_unfamiliar(settings, "captioner")
    job.begin(model)

    def fit(trainer: Trainer, data: Any, **options: Any) -> None:
        options["optimizer"] = keras.optimizers.Adam(rate)
        job.fit("training", trainer, data, settings.steps, rate, 0, **options)

    job.tell("Drawing frames")
    if isinstance(model, Agent):
        trainer = AgentTrainer(model, Captioner.from_preset(settings.captioner), seed=seed)
        shown = paper_agent.Settings(episodes=settings.episodes)
        episodes = trainer.narrate(paper_agent.demonstrations(env, shown, seed))
        return fit(trainer, episodes, batch_size=settings.agent_rows)
    if isinstance(model, VQVAE):
        return fit(VQVAETrainer(model), draw_unlabeled(env, settings, seed), batch_size=size)
    labeled = draw_labels(env, settings, seed).repeating(1)
    if isinstance(model, ImageTransformer):
        return fit(ImageTrainer(model, seed=seed), mix(labeled, None, size, seed=seed))
    captioner, listener, prior = (
        model if type(model) is cls else new_model(name) for cls, name in _SPEECH.items()
    )
    steps, adam = (
        settings.steps if model is prior else settings.prior_steps,
        keras.optimizers.Adam(rate),
    )
    job.fit(
        "prior", PriorTrainer(prior), labeled[1], steps, rate, 0, optimizer=adam, batch_size=size
    )
    if model is not prior:
        unlabeled, rows = draw_unlabeled(env, settings, seed), settings.unlabeled_batch_size
        options: Any = dict(ContrastiveSpeech.PAPER, seed=seed)
        speech = ContrastiveSpeech(captioner, "vmpo", listener, prior, **options)
        fit(speech, mix(labeled, unlabeled, size, unlabeled_batch_size=rows, seed=seed))
