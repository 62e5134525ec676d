"""Training a policy from reward, by advantage actor-critic."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from keras import ops

from keras_intraspeech.checks import check_counts, check_range
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models.program_agent import Arrays, GridModel
from keras_intraspeech.objectives.a2c import a2c_losses, lambda_returns, log_barrier
from keras_intraspeech.training.trainer import Trainer


class A2CTrainer(Trainer):
    """Plays `horizon` steps in each of many worlds, takes one step of the optimiser, and repeats.

    Args:
        agent: A `ProgramAgent` or an `EndToEndAgent`. Its policy is trained in place.
        horizon: The steps of a rollout.
        discount, mixing: γ and λ.
        value_weight, entropy_weight, barrier_weight: Of those terms in the loss. See `log_barrier`.

    Example:
        >>> mode = {"autoreset_mode": "SameStep"}
        >>> envs = gymnasium.make_vec("intraspeech/Gridcraft-v0", 64, vector_kwargs=mode)
        >>> kis.A2CTrainer(agent).fit(envs, epochs=3, steps_per_epoch=200)
    """

    def __init__(
        self,
        agent: GridModel,
        horizon: int = 8,
        discount: float = 0.95,
        mixing: float = 0.8,
        value_weight: float = 1.0,
        entropy_weight: float = 0.01,
        barrier_weight: float = 0.0,
        **kwargs: Any,
    ) -> None:
        check_counts(1, horizon=horizon)
        check_range(0, 1, discount=discount, mixing=mixing)
        check_range(0, 1000, value_weight=value_weight, entropy_weight=entropy_weight)
        check_range(0, 1000, barrier_weight=barrier_weight)
        super().__init__(["reward", "value_loss", "entropy"], **kwargs)
        self.agent, self.horizon, self.discount, self.mixing = agent, horizon, discount, mixing
        self.value_weight, self.entropy_weight = value_weight, entropy_weight
        self.barrier_weight = barrier_weight

    def frozen_layers(self) -> list[keras.Layer]:
        return self.agent.backbone.idle_layers()

    def compute_objective(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """`batch` holds `horizon + 1` observations of each world, and what happened between."""
        backbone, rewards = self.agent.backbone, batch["rewards"]
        observations = {
            key: x if key in backbone.shared_keys else ops.reshape(x, (-1, *x.shape[2:]))
            for key, x in batch["observations"].items()
        }
        logits, values = backbone.decide(observations)
        logits = ops.reshape(logits, (-1, self.horizon + 1, logits.shape[-1]))[:, :-1]
        values = ops.reshape(values, (-1, self.horizon + 1))
        discounts = self.discount * (1 - batch["ends"])
        returns = lambda_returns(rewards, discounts, values[:, 1:], self.mixing)
        policy_loss, value_loss, entropy = a2c_losses(
            logits, values[:, :-1], batch["actions"], returns
        )
        loss = policy_loss + self.value_weight * value_loss - self.entropy_weight * entropy
        loss += self.barrier_weight * log_barrier(logits)
        return dict(loss=loss, reward=ops.mean(rewards), value_loss=value_loss, entropy=entropy)

    def fit(self, x: VectorEnv[Any, Any, Any], **kwargs: Any) -> keras.callbacks.History:
        """Trains in a vector environment that resets in the same step, such as `Practice`.

        Each epoch resets it from the seed and the epoch's number, so a run can resume. If it has a
        `next_rollout()`, that is called before each rollout, and returns the observations.

        Args:
            x: The environment.
            **kwargs: `epochs`, `steps_per_epoch`, `callbacks`, `verbose`, and the options of
                `Trainer.fit_batches`. An epoch also reports the `success` of its episodes.
        """
        if getattr(x, "metadata", {}).get("autoreset_mode") is not AutoresetMode.SAME_STEP:
            raise ValueError(
                "A2CTrainer needs a vector environment that resets in the same step. Pass "
                'vector_kwargs={"autoreset_mode": "SameStep"} to gymnasium.make_vec.'
            )
        return self.fit_batches(x, **kwargs)

    def fit_epochs(  # type: ignore[override]
        self,
        x: Any,
        callbacks: Sequence[keras.callbacks.Callback],
        initial_epoch: int,
        epochs: int = 1,
        steps_per_epoch: int = 200,
        verbose: int | str = "auto",
    ) -> None:
        # Keras's own loop reads batches ahead, and these must come from the latest weights.
        check_counts(1, steps_per_epoch=steps_per_epoch)
        options = dict(model=self, verbose=verbose, epochs=epochs, steps=steps_per_epoch)
        listeners = keras.callbacks.CallbackList(callbacks, add_progbar=verbose != 0, **options)
        self.stop_training = False
        listeners.on_train_begin()
        for epoch in range(initial_epoch, epochs):
            listeners.on_epoch_begin(epoch)
            rng, wins, ends = np.random.default_rng([self.seed, epoch]), 0, 0
            sums = defaultdict[str, float](float)
            observations, _ = x.reset(seed=int(rng.integers(2**31)))
            for step in range(steps_per_epoch):
                listeners.on_train_batch_begin(step)
                observations = x.next_rollout() if hasattr(x, "next_rollout") else observations
                batch, observations = self._rollout(x, observations, rng)
                wins += (batch["ends"] * (batch["rewards"] > 0)).sum()
                ends += batch["ends"].sum()
                for name, value in self.train_on_batch(batch, return_dict=True).items():
                    sums[name] += float(value)
                logs = {name: value / (step + 1) for name, value in sums.items()}
                logs["success"] = float(wins / max(ends, 1))
                listeners.on_train_batch_end(step, logs)
            listeners.on_epoch_end(epoch, logs)
            if self.stop_training:
                break
        listeners.on_train_end(logs)

    def _rollout(
        self, envs: Any, observations: Arrays, rng: np.random.Generator
    ) -> tuple[dict[str, Any], Arrays]:
        policy, seen, steps = self.agent.policy_for(observations), [observations], []
        for _ in range(self.horizon):
            logits = policy(seen[-1])
            actions = (logits + rng.gumbel(size=logits.shape)).argmax(axis=-1).astype(np.int32)
            after, rewards, terminated, truncated, _ = envs.step(actions)
            seen.append(after)
            steps.append((actions, np.float32(rewards), np.float32(terminated | truncated)))
        shared = self.agent.backbone.shared_keys
        stacked = {
            key: first if key in shared else np.stack([each[key] for each in seen], axis=1)
            for key, first in observations.items()
        }
        columns = (np.stack(column, axis=1) for column in zip(*steps, strict=True))
        batch = dict(zip(("actions", "rewards", "ends"), columns, strict=True))
        return {**batch, "observations": stacked}, seen[-1]
