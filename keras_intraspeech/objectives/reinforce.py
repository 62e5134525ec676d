"""The score-function estimator (Williams 1992)."""

from keras import ops

from keras_intraspeech.objectives import Tensor


def leave_one_out_advantages(rewards: Tensor) -> Tensor:
    """Subtracts from each of `[B, K]` rewards the mean of the same image's other samples.

    A baseline that leaves the sample itself out adds no bias.
    """
    samples = rewards.shape[-1]
    if samples < 2:
        raise ValueError(f"A baseline needs at least 2 samples for each image. Got {samples}.")
    return (rewards - ops.mean(rewards, axis=-1, keepdims=True)) * (samples / (samples - 1))


def reinforce_loss(log_probabilities: Tensor, advantages: Tensor) -> Tensor:
    """Returns a loss whose gradient is `-E[(R - baseline) * grad log q(y|x)]`."""
    return -ops.mean(ops.stop_gradient(advantages) * log_probabilities)
