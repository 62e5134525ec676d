"""How a batch is spread over devices and processes. Importing this loads no Keras."""

import sys
from typing import Any, NamedTuple


class Spread(NamedTuple):
    """The devices that share each batch, this process's number, and the number of processes."""

    replicas: int = 1
    process: int = 0
    processes: int = 1

    def check(self, name: str, rows: int) -> None:
        """Raises unless every device can have as many rows."""
        if rows % self.replicas:
            raise ValueError(
                f"A batch of {rows} ({name}) cannot be split between {self.replicas} devices. "
                f"Use a batch size such as {self.rounded_up(rows)}, and at least that much data."
            )

    def rounded_up(self, rows: int) -> int:
        """Returns the least number of rows, from `rows` up, that the devices can share."""
        return rows + -rows % self.replicas

    def own(self, rows: Any) -> Any:
        """Returns this process's part of a whole batch's rows."""
        size = len(rows) // self.processes
        return rows[self.process * size : (self.process + 1) * size]

    def share(self, batch: dict[str, Any]) -> dict[str, Any]:
        """Returns this process's part of each entry of a whole batch."""
        if self.replicas == 1:
            return batch
        return {name: self._share_entry(name, rows) for name, rows in batch.items()}

    def _share_entry(self, name: str, rows: Any) -> Any:
        if isinstance(rows, dict):
            return self.share(rows)
        self.check(name, len(rows))
        return self.own(rows)


def active_spread() -> Spread:
    """Returns what the active `tf.distribute` strategy or `keras.distribution` asks for."""
    if (keras := sys.modules.get("keras")) is None:
        return Spread()
    if keras.backend.backend() == "jax":
        if (active := keras.distribution.distribution()) is None:
            return Spread()
        return Spread(active.num_model_replicas, active.data_shard_id, active.num_processes)
    import tensorflow as tf

    strategy = tf.distribute.get_strategy()
    if not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        return Spread(strategy.num_replicas_in_sync)
    resolver = strategy.cluster_resolver
    jobs = resolver.cluster_spec().as_dict()
    chiefs, workers = (len(jobs.get(name, ())) for name in ("chief", "worker"))
    process = (resolver.task_id or 0) + chiefs * (resolver.task_type == "worker")
    return Spread(strategy.num_replicas_in_sync, process, max(chiefs + workers, 1))
