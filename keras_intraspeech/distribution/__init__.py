"""Choosing the devices to train on. It never looks for a cluster.

Importing this loads no Keras, so that a bad choice is refused at once.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

MAX_CPU_DEVICES = 64
FORMS = "one, all, tpu, cpu:COUNT, or INDEX@HOST:PORT,HOST:PORT,... for one of several processes"
ONLY_JAX = (
    "Training in several processes needs JAX, since TensorFlow would listen on every network "
    "interface. Set KERAS_BACKEND=jax."
)
_ADDRESS = r"(?:[\w.-]+|\[[0-9a-f:]+\]):\d{1,5}"


class Devices(NamedTuple):
    """A parsed choice: its kind, a count of devices or a process's index, and all the addresses."""

    kind: str
    number: int = 0
    addresses: tuple[str, ...] = ()


def parse_devices(text: str) -> Devices:
    """Reads one of `FORMS`."""
    choice = "".join(text.lower().split())
    if choice in ("one", "all", "tpu"):
        return Devices(choice)
    if found := re.fullmatch(r"cpu:(\d{1,9})", choice):
        if not 1 <= int(found[1]) <= MAX_CPU_DEVICES:
            raise ValueError(f"The processor can be split into 1 to {MAX_CPU_DEVICES} devices.")
        return Devices("cpu", int(found[1]))
    if found := re.fullmatch(rf"(\d{{1,9}})@({_ADDRESS}(?:,{_ADDRESS})*)", choice):
        index, addresses = int(found[1]), tuple(found[2].split(","))
        if index >= len(addresses):
            raise ValueError(f"Process {index} is not among 0 to {len(addresses) - 1}: {text!r}.")
        if not all(0 < int(address.rpartition(":")[2]) < 2**16 for address in addresses):
            raise ValueError(f"A port is from 1 to 65535: {text!r}.")
        if len(set(addresses)) < len(addresses):
            raise ValueError(f"Each process needs an address of its own: {text!r}.")
        return Devices("processes", index, addresses)
    raise ValueError(f"The devices are {FORMS}. Got {text!r}.")


@contextmanager
def distribute(devices: str = "all") -> Iterator[None]:
    """Trains whatever is built inside on several devices, with `tf.distribute` or on JAX.

    Enter it before the program's first computation. A scope of your own does as well.

    Args:
        devices: "one"; "all" of this machine's accelerators; its attached "tpu"; "cpu:4", the
            processor as four devices, to try things on; or "1@first:5000,second:5000" for the
            process of that index among those addresses, each with all its accelerators. Several
            processes need JAX.

    Example:
        >>> with kis.distribute("all"):
        ...     prior = kis.LanguagePrior.from_preset("prior_toyhouse")
        ...     history = prior.fit(captions, verbose=0)
    """
    choice = parse_devices(devices)
    if choice.kind == "one":
        yield
        return
    import keras

    backend = keras.backend.backend()
    if choice.addresses and backend != "jax":
        raise ValueError(ONLY_JAX)
    if backend == "torch":
        raise ValueError("On PyTorch it trains on one device. For more, set KERAS_BACKEND=jax.")
    try:
        engine = _jax(choice) if backend == "jax" else _tensorflow(choice)
    except RuntimeError as error:
        cause = str(error).splitlines()[0] + " Is its port in use?" * bool(choice.addresses)
        raise ValueError(f"Cannot use the devices {devices!r}: {cause}") from error
    with engine.scope():
        yield


def _jax(choice: Devices) -> Any:
    import jax
    import keras
    import numpy as np

    if choice.kind == "cpu":
        jax.config.update("jax_num_cpu_devices", choice.number)
    elif choice.kind == "processes" and not jax.distributed.is_initialized():
        jax.distributed.initialize(
            choice.addresses[0],
            len(choice.addresses),
            choice.number,
            cluster_detection_method="deactivate",
            coordinator_bind_address=choice.addresses[0],
        )
        _exchange_on(choice.addresses[choice.number].rpartition(":")[0].strip("[]"))
    found = np.array(jax.devices(choice.kind if choice.kind in ("cpu", "tpu") else None))
    mesh = keras.distribution.DeviceMesh(found.shape, ["batch"], found)
    return keras.distribution.DataParallel(mesh, auto_shard_dataset=False)


def _exchange_on(host: str) -> None:
    """Has processors exchange gradients at `host`, and not at the machine's own name."""
    # JAX has no public setting for this.
    from jax._src import distributed, xla_bridge
    from jax._src.lib import _jax as runtime

    link = runtime.make_gloo_tcp_collectives(distributed.global_state.client, hostname=host)
    client = partial(xla_bridge.make_cpu_client, link)
    xla_bridge.register_backend_factory("cpu", client, priority=0, fail_quietly=False)


def _tensorflow(choice: Devices) -> Any:
    import tensorflow as tf

    if choice.kind == "cpu":
        parts = [tf.config.LogicalDeviceConfiguration()] * choice.number
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], parts)
        return tf.distribute.MirroredStrategy(tf.config.list_logical_devices("CPU"))
    if tf.config.list_physical_devices("TPU"):
        # With any other name, or none, the resolver asks the cloud's metadata server.
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver("local")
        tf.tpu.experimental.initialize_tpu_system(resolver)
        return tf.distribute.TPUStrategy(resolver)
    if choice.kind == "tpu":
        raise RuntimeError("TensorFlow sees no TPU on this machine.")
    return tf.distribute.MirroredStrategy()
