"""V-MPO (Song et al. 2019): weighted likelihood of the better samples, in a trust region."""

from typing import NamedTuple

from keras import ops

from keras_intraspeech.objectives import Tensor
from keras_intraspeech.objectives.replicas import gathered


class VmpoLoss(NamedTuple):
    """The three terms of the loss, each a scalar. Minimise their sum."""

    policy: Tensor
    temperature: Tensor
    trust_region: Tensor


def vmpo_loss(
    log_probabilities: Tensor,
    advantages: Tensor,
    kl: Tensor,
    temperature: Tensor,
    kl_multiplier: Tensor,
    temperature_bound: float,
    kl_bound: float,
) -> VmpoLoss:
    """Returns the V-MPO loss for samples from a target network.

    Over the better half of the samples (and any that tie with its last), with
    `psi = softmax(A / eta)`:

        policy        -sum(psi * log q)
        temperature   eta * eps_eta + eta * log mean exp(A / eta)
        trust region  alpha * (eps_alpha - stop(KL)) + stop(alpha) * KL

    Args:
        log_probabilities: log q of each sample under the online network; any shape.
        advantages: A, of the same shape.
        kl: KL(target || online) of each sample.
        temperature: eta, positive and learned.
        kl_multiplier: alpha, positive and learned.
        temperature_bound: eps_eta.
        kl_bound: eps_alpha.
    """
    log_probabilities = gathered(log_probabilities)
    advantages = ops.stop_gradient(ops.reshape(gathered(advantages), (-1,)))
    count = ops.shape(advantages)[0]
    kept = advantages >= ops.take(ops.sort(advantages), count - count // 2)
    best = ops.max(advantages)
    weights = ops.cast(kept, "float32") * ops.exp((advantages - best) / temperature)
    psi = ops.stop_gradient(weights / ops.sum(weights))
    mean_weight = ops.sum(weights) / ops.sum(ops.cast(kept, "float32"))
    kl = ops.mean(kl)
    return VmpoLoss(
        policy=-ops.sum(psi * ops.reshape(log_probabilities, (-1,))),
        temperature=temperature * (temperature_bound + ops.log(mean_weight)) + best,
        trust_region=kl_multiplier * (kl_bound - ops.stop_gradient(kl))
        + ops.stop_gradient(kl_multiplier) * kl,
    )
