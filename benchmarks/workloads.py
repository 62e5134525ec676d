"""The models and the frames that the speed benchmarks share. Import it once Keras has started."""

from typing import Any

import numpy as np
from keras import ops

import keras_intraspeech as kis
from benchmarks.timing import Work, rate
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import captioned_frames, stack
from keras_intraspeech.training import Speed, Trainer
from keras_intraspeech.training.handover import trainer_of
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv


def frames(count: int) -> tuple[np.ndarray, list[str]]:
    """Returns Toyhouse frames and their captions."""
    return stack(captioned_frames(ToyhouseEnv(), world_seeds("validation")), count)


def captioner(speed: Speed) -> kis.Captioner:
    """Returns the shipped captioner, compiled for supervised training."""
    model = kis.Captioner.from_preset("captioner_toyhouse", dtype=speed.dtype)
    model.compile(jit_compile=speed.xla)
    return model


def contrastive(speed: Speed) -> kis.ContrastiveSpeech:
    """Returns the default semi-supervised trainer around the shipped captioner and prior."""
    prior = kis.LanguagePrior.from_preset("prior_toyhouse", dtype=speed.dtype)
    trainer = kis.ContrastiveSpeech(captioner(speed), prior=prior)
    trainer.compile(jit_compile=speed.xla)
    return trainer


def step_on(learner: Any, batch: dict[str, np.ndarray]) -> Work:
    """Returns a function that takes `fit`'s compiled step on one batch, and waits for its loss."""
    trainer = learner if isinstance(learner, Trainer) else trainer_of(learner)
    step = trainer.steps.get(training=True)
    step(batch)
    return lambda: float(step(batch)["loss"])


def matmul_peak(dtype: str, side: int = 2048) -> float:
    """Returns the FLOP/s of a large matrix product, the best of three seconds."""
    x: Any = ops.cast(np.random.default_rng(0).random((side, side), np.float32), dtype)

    def multiply() -> None:
        product = x
        for _ in range(4):
            product = ops.matmul(x, x)
        ops.convert_to_numpy(product[0, 0])

    multiply()
    return 8 * side**3 * max(rate(multiply, 1) for _ in range(3))
