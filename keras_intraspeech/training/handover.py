"""Which trainer a model's own `fit` and `evaluate` hand over to."""

from typing import Any

import keras

from keras_intraspeech import models
from keras_intraspeech.data.examples import caption_batches
from keras_intraspeech.models.optimizer import spared, unwrapped
from keras_intraspeech.models.program_agent import GridModel
from keras_intraspeech.training import images, supervised
from keras_intraspeech.training.agents.a2c import GridTrainer
from keras_intraspeech.training.agents.agent import AgentTrainer
from keras_intraspeech.training.speech.words import WordSpeech
from keras_intraspeech.training.trainer import Trainer

_TRAINERS: dict[type, Any] = {
    models.Captioner: supervised.CaptionTrainer,
    models.Listener: supervised.ListenerTrainer,
    models.LanguagePrior: supervised.PriorTrainer,
    models.VQVAE: images.VQVAETrainer,
    models.ImageTransformer: images.ImageTrainer,
    models.Agent: lambda agent: AgentTrainer(agent, unroll_length=None),
    GridModel: GridTrainer,
}


def trainer_of(model: Any) -> Trainer:
    """Returns the model's own trainer, which shares its optimiser."""
    if not model.compiled:
        model.compile()
    trainers = model.kept.trainers
    with model.device_scope():
        if "own" not in trainers:
            cls = next(_TRAINERS[base] for base in type(model).__mro__ if base in _TRAINERS)
            trainers["own"] = cls(model)
            # A model that was loaded with its optimiser goes on with the next batches too.
            trainers["own"].steps_taken.assign(unwrapped(model.optimizer).iterations.numpy())
        if getattr(trainers["own"], "optimizer", None) is not model.optimizer:
            trainers["own"].compile(model.optimizer, **_options(model))
    return trainers["own"]


def fit(
    model: Any, x: Any, y: Any, batch_size: int | None = None, *args: Any, **kwargs: Any
) -> keras.callbacks.History:
    """Is a model's `fit`. A captioner that is given unlabeled images gets a `WordSpeech`."""
    if isinstance(model, models.Captioner):
        more = dict(
            weights=kwargs.pop("sample_weight", None), unlabeled=kwargs.pop("unlabeled", None)
        )
        x, y = caption_batches(x, y, model.preprocessor, batch_size, **more), None
        if x.has_unlabeled:
            trainer = _speech_trainer(model)
            kwargs["callbacks"] = [*(kwargs.get("callbacks") or []), _SharedRate(trainer)]
            return trainer.fit(x, y, batch_size, *args, owner=model, **kwargs)
        # Its listener and its target network would fall behind the captioner.
        model.kept.trainers.pop("speech", None)
    return trainer_of(model).fit(x, y, batch_size, *args, owner=model, **kwargs)


def _speech_trainer(captioner: Any) -> Trainer:
    """It trains a listener too, so it needs its own copy of the captioner's optimiser."""
    if not captioner.compiled:
        captioner.compile()
    trainers, optimizer = captioner.kept.trainers, unwrapped(captioner.optimizer)
    trainer, copied = trainers.get("speech", (None, None))
    with captioner.device_scope():
        if trainer is None:
            trainer = WordSpeech(captioner)
        if copied is not optimizer:
            twin, weights = type(optimizer).from_config(optimizer.get_config()), trainer.weights
            twin.exclude_from_weight_decay([weights[i] for i in spared(optimizer, weights)])
            trainer.compile(twin, **_options(captioner))
    trainers["speech"] = trainer, optimizer
    return trainer


def _options(model: keras.Model) -> dict[str, Any]:
    names = "jit_compile", "run_eagerly", "steps_per_execution"
    is_scaled = unwrapped(model.optimizer) is not model.optimizer
    return {name: getattr(model, name) for name in names} | {"auto_scale_loss": is_scaled}


class _SharedRate(keras.callbacks.Callback):
    """Passes on to a trainer's optimiser the rate that callbacks set on the model's."""

    def __init__(self, trainer: Trainer) -> None:
        super().__init__()
        self.twin = trainer.optimizer
        # A schedule is no variable, and has been copied already.
        self.is_variable = isinstance(unwrapped(self.twin).learning_rate, keras.Variable)

    def on_train_begin(self, logs: Any = None) -> None:
        if self.is_variable and int(self.twin.iterations.numpy()):
            self.model.optimizer.learning_rate = float(self.twin.learning_rate.numpy())

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self.is_variable:
            self.twin.learning_rate = float(self.model.optimizer.learning_rate.numpy())

    on_epoch_end = on_epoch_begin
