"""Compiling a model or a trainer, whose loss is its own."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import keras

from keras_intraspeech.distribution.spread import active_spread
from keras_intraspeech.models.optimizer import default_optimizer, spared, unwrapped

_WHOLE = 2**31


class Fitted(keras.Model):
    """The base of the models and of the trainers. A subclass writes `fit` and `evaluate`."""

    def compile(self, optimizer: Any = "auto", **kwargs: Any) -> None:
        """Takes Keras's arguments, but for a loss and metrics. See `default_optimizer`."""
        for name in ("loss", "loss_weights", "metrics", "weighted_metrics"):
            if kwargs.pop(name, None):
                raise ValueError(
                    f"{type(self).__name__} has its own loss and figures, so leave out {name}. "
                    "To log CIDEr-D and BLEU, give fit() a kis.evaluation.CaptionMetrics callback."
                )
        with self.device_scope():
            if kwargs.get("jit_compile") is True and has_tf_replicas():
                raise ValueError(
                    "tf.distribute cannot run a step of several devices under jit_compile=True. "
                    "Leave it out (a TPU compiles the step anyway), or use the JAX backend."
                )
            optimizer = keras.optimizers.get(
                default_optimizer() if optimizer == "auto" else optimizer
            )
            # Keras looks only at the outermost policy, and a trainer's is float32.
            is_half = any(layer.compute_dtype == "float16" for layer in self.layers)
            if is_half and optimizer and kwargs.get("auto_scale_loss", True):
                if unwrapped(optimizer) is optimizer:
                    optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
            super().compile(optimizer, **kwargs)

    def get_compile_config(self) -> dict[str, Any]:
        config = super().get_compile_config()
        if config and self.optimizer is not None:
            config["spared"] = spared(self.optimizer, self.trainable_weights)
            config["built"] = self.optimizer.built
        return config

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Restores a `.keras` file's optimiser, which Keras skips where `compile` is custom."""
        options = keras.saving.deserialize_keras_object({**config, "loss": None})
        variables, optimizer = self.trainable_weights, options["optimizer"]
        if places := options.pop("spared", None):
            unwrapped(optimizer).exclude_from_weight_decay([variables[place] for place in places])
        was_built = options.pop("built", True)
        self.compile(**options)
        if self.optimizer is not None and was_built and not self.optimizer.built:
            self.optimizer.build(variables)

    def device_scope(self) -> AbstractContextManager[Any]:
        """Returns the scope of the `tf.distribute` strategy that it was built under, if any."""
        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            if self.distribute_strategy is not tf.distribute.get_strategy():
                return self.distribute_strategy.scope()
        return nullcontext()

    def train_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        """Takes one step on all of the data that it is given, and returns the loss."""
        options = dict(sample_weight=sample_weight, steps_per_epoch=1, shuffle=False, verbose=0)
        logs = {k: v[0] for k, v in self.fit(x, y, _WHOLE, **options).history.items()}
        return logs if return_dict else self.listed(logs)

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        """Is `evaluate` on one batch."""
        return self.evaluate(x, y, _WHOLE, 0, sample_weight, return_dict=return_dict)

    def listed(self, logs: dict[str, float]) -> Any:
        """Returns figures as `evaluate` does without `return_dict`: here, only the loss."""
        return logs["loss"]

    def quantize(self, *args: Any, **kwargs: Any) -> None:
        """Is refused, since the layers read their kernels directly."""
        raise ValueError(
            f"{type(self).__name__} cannot be quantized. To halve its files, use "
            'save_to_preset(dtype="float16"); to compute in 16 bits, from_preset(dtype=...).'
        )


def has_tf_replicas() -> bool:
    """Says whether the active `tf.distribute` strategy has several devices."""
    return keras.backend.backend() == "tensorflow" and active_spread().replicas > 1
