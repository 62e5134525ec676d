"""Advantage actor-critic (Mnih et al. 2016), with the λ-returns of Schulman et al. 2016."""

from keras import ops

from keras_intraspeech.objectives import Tensor


def lambda_returns(
    rewards: Tensor, discounts: Tensor, next_values: Tensor, mixing: float
) -> Tensor:
    """Returns G_t = r_t + γ_t ((1 - λ) V_{t+1} + λ G_{t+1}), from G_T = V_T. All are `[B, T]`.

    γ_t is 0 where an episode ends.
    """
    later, returns = next_values[:, -1], []
    for t in reversed(range(rewards.shape[1])):
        later = rewards[:, t] + discounts[:, t] * (
            (1 - mixing) * next_values[:, t] + mixing * later
        )
        returns.append(later)
    return ops.stack(returns[::-1], axis=1)


def a2c_losses(
    logits: Tensor, values: Tensor, actions: Tensor, returns: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the means of -(G - V) log π(a), of (G - V)² / 2 and of π's entropy.

    `logits` is `[B, T, A]`, and the others `[B, T]`. The first term trains only π, the second V.
    """
    log_policy, errors = ops.log_softmax(logits), ops.stop_gradient(returns) - values
    taken = ops.sum(log_policy * ops.one_hot(actions, logits.shape[-1]), axis=-1)
    entropy = -ops.sum(ops.exp(log_policy) * log_policy, axis=-1)
    policy_loss = -ops.mean(ops.stop_gradient(errors) * taken)
    return policy_loss, ops.mean(ops.square(errors)) / 2, ops.mean(entropy)


def log_barrier(logits: Tensor) -> Tensor:
    """Returns the mean of -log π(a) over all actions (Agarwal et al. 2021).

    Unlike entropy's, its gradient does not vanish for an action that π has given up.
    """
    return -ops.mean(ops.log_softmax(logits))
