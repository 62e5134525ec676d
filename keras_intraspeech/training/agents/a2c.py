"""Training Gridcraft's agents: from reward by advantage actor-critic, or from answers."""

from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from keras import ops

from keras_intraspeech.checks import check_counts, check_range
from keras_intraspeech.data.batching import ArrayBatches, Batch, Batches, SteppedBatches
from keras_intraspeech.data.streams import Stream, is_stream
from keras_intraspeech.layers import Tensor
from keras_intraspeech.models.program_agent import Arrays, GridModel
from keras_intraspeech.objectives.a2c import a2c_losses, lambda_returns, log_barrier
from keras_intraspeech.training.step import Figures, weighted_mean
from keras_intraspeech.training.trainer import Trainer


class A2CTrainer(Trainer):
    """Plays `horizon` steps in each of many worlds, takes one step of the optimiser, and repeats.

    `fit` takes a vector environment that resets in the same step, such as `Practice`. Each epoch
    resets it from the seed and the epoch's number, so a run can resume, and reports the `success`
    of its episodes. If it has a `next_rollout()`, that gives the observations before each rollout.

    Args:
        agent: A `ProgramAgent` or an `EndToEndAgent`. Its policy is trained in place.
        horizon: The steps of a rollout.
        discount, mixing: γ and λ.
        value_weight, entropy_weight, barrier_weight: Of those terms in the loss. See `log_barrier`.

    Example:
        >>> mode = {"autoreset_mode": "SameStep"}
        >>> envs = gymnasium.make_vec("intraspeech/Gridcraft-v0", 64, vector_kwargs=mode)
        >>> agent = kis.ProgramAgent(kis.models.ProgramAgentBackbone())
        >>> history = kis.A2CTrainer(agent).fit(envs, steps_per_epoch=2, verbose=0)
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
        returns = lambda_returns(
            rewards + self.discount * batch["onward"], discounts, values[:, 1:], self.mixing
        )
        policy_loss, value_loss, entropy = a2c_losses(
            logits, values[:, :-1], batch["actions"], returns
        )
        loss = policy_loss + self.value_weight * value_loss - self.entropy_weight * entropy
        loss += self.barrier_weight * log_barrier(logits)
        return dict(loss=loss, reward=ops.mean(rewards), value_loss=value_loss, entropy=entropy)

    def prepare(self, x: Any, y: Any, batch_size: int | None, weights: Any = None) -> Batches:
        if getattr(x, "metadata", {}).get("autoreset_mode") is not AutoresetMode.SAME_STEP:
            raise ValueError(
                "A2CTrainer needs a vector environment that resets in the same step. Pass "
                'vector_kwargs={"autoreset_mode": "SameStep"} to gymnasium.make_vec.'
            )
        return super().prepare(Rollouts(x, self), y, batch_size, weights)


class Rollouts(Batches):
    """What a trainer's policy does in a vector environment, played as each batch is asked for."""

    steps_per_epoch, reads_ahead = 200, False

    def __init__(self, envs: VectorEnv[Any, Any, Any], trainer: A2CTrainer) -> None:
        self.envs, self.trainer, self.wins, self.ends = envs, trainer, 0, 0

    def epoch(self, epoch: int, step: int, steps: int | None) -> Iterator[Batch]:
        rng, self.wins, self.ends = np.random.default_rng([self.trainer.seed, epoch]), 0, 0
        observations, _ = self.envs.reset(seed=int(rng.integers(2**31)))
        for _ in range(steps or self.steps_per_epoch):
            if hasattr(self.envs, "next_rollout"):
                observations = self.envs.next_rollout()
            batch, observations = self._rollout(observations, rng)
            yield self.spread.share(batch)

    def in_order(self) -> Iterator[tuple[Batch, int]]:
        raise ValueError("Reward gives no loss to validate on. Let the agent play, and score that.")

    def figures(self) -> dict[str, float]:
        return {"success": float(self.wins / max(self.ends, 1))}

    def _rollout(self, observations: Arrays, rng: np.random.Generator) -> tuple[Batch, Arrays]:
        agent, seen, steps = self.trainer.agent, [observations], []
        policy = agent.policy_for(observations)
        for _ in range(self.trainer.horizon):
            logits = policy(seen[-1])
            actions = (logits + rng.gumbel(size=logits.shape)).argmax(axis=-1).astype(np.int32)
            after, rewards, terminated, truncated, info = self.envs.step(actions)
            # An episode that only ran out of time would have gone on from its last observation.
            onward, cut = (
                np.zeros(len(actions), np.float32),
                np.flatnonzero(truncated & ~terminated),
            )
            if len(cut):
                last = {key: np.stack([info["final_obs"][i][key] for i in cut]) for key in after}
                onward[cut] = agent.values(last)
            self.wins += (terminated & (rewards > 0)).sum()
            self.ends += (terminated | truncated).sum()
            seen.append(after)
            steps.append((actions, np.float32(rewards), np.float32(terminated | truncated), onward))
        stacked = {
            key: x
            if key in agent.backbone.shared_keys
            else np.stack([o[key] for o in seen], axis=1)
            for key, x in observations.items()
        }
        columns = (np.stack(column, axis=1) for column in zip(*steps, strict=True))
        batch = dict(zip(("actions", "rewards", "ends", "onward"), columns, strict=True))
        return {**batch, "observations": stacked}, seen[-1]


class GridTrainer(Trainer):
    """Is what a Gridcraft agent's `fit(observations, answers)` hands over to.

    An answer is the expert's action. Where the observations hold a `"query"`, it is 0 or 1, and
    perception learns in the policy's place.
    """

    def __init__(self, agent: GridModel, **kwargs: Any) -> None:
        super().__init__(["accuracy"], **kwargs)
        self.agent, self.perceives = agent, False

    def prepare(self, x: Any, y: Any, batch_size: int | None, weights: Any = None) -> Batches:
        def named(element: Any) -> Batch:
            x, y, weights = keras.utils.unpack_x_y_sample_weight(element)
            if not isinstance(x, Mapping) or (y is None and "answer" not in x):
                raise ValueError("Expected a dict of observations, and an answer for each.")
            return {
                **x,
                **{k: v for k, v in dict(answer=y, weights=weights).items() if v is not None},
            }

        if isinstance(x, SteppedBatches):
            return super().prepare(x, y, batch_size, weights)
        if is_stream(x):
            return super().prepare(Stream(x, named), y, batch_size, weights)
        return ArrayBatches(named(x if y is None else (x, y, weights)), batch_size or 32)

    def before_fit(self, batches: Any) -> Any:
        self.perceives = "query" in (batches.first if isinstance(batches, Stream) else batches[0])
        return batches

    def idle_layers(self) -> list[keras.Layer]:
        perception = self.agent.backbone.idle_layers()
        policy = [layer for layer in self.agent.backbone.layers if layer not in perception]
        return policy if self.perceives else perception

    def compute_objective(self, batch: Batch) -> Figures:
        logits, answers = self.agent.backbone.call(batch), ops.cast(batch["answer"], "int32")
        losses = ops.sparse_categorical_crossentropy(answers, logits, from_logits=True)
        right = ops.cast(ops.equal(ops.argmax(logits, axis=-1), answers), "float32")
        return {"loss": weighted_mean(losses, batch), "accuracy": ops.mean(right)}


class PerceptionTrainer(GridTrainer):
    """Trains a `ProgramAgent`'s perception alone, on states with a `"query"` and an `"answer"`."""

    def frozen_layers(self) -> list[keras.Layer]:
        return [self.agent.backbone.goal_network, self.agent.backbone.policy]
