import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.distribution import Devices, parse_devices
from keras_intraspeech.distribution.spread import Spread
from tests import tiny
from tests.training import spread_run
from tests.training.every import TRAINERS, assert_same, two_steps

on_jax = pytest.mark.skipif(keras.backend.backend() != "jax", reason="several processes need JAX")


def start(module, *arguments):
    command = [sys.executable, "-m", f"tests.training.{module}", *map(str, arguments)]
    # Devices wait for each other, so each needs a thread.
    threads = {
        name: value for name, value in os.environ.items() if name != "TF_NUM_INTEROP_THREADS"
    }
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], env=threads)


def two_addresses():
    # Not 127.0.0.1, to which the machine's own name may lead.
    with socket.create_server(("127.0.0.2", 0)) as a, socket.create_server(("127.0.0.3", 0)) as b:
        return ",".join("{}:{}".format(*server.getsockname()) for server in (a, b))


def finish(*processes):
    try:
        assert [process.wait(timeout=1200) for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.kill()


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return spread_run.run(tmp_path_factory.mktemp("alone"), 3)


def assert_ends_alike(found, expected):
    np.testing.assert_allclose(found["losses"], expected["losses"], rtol=1e-4)
    np.testing.assert_allclose(found["weights"], expected["weights"], atol=1e-4)
    assert found["said"] == expected["said"]


@pytest.mark.parametrize("names", tiny.quick_first([["Captioner.fit"], list(TRAINERS)]))
def test_steps_on_four_devices_equal_those_on_one(names, tmp_path):
    finish(start("every", "cpu:4", tmp_path / "steps.npz", *names))
    for name in names:
        found = np.load(tmp_path / "steps.npz")
        assert_same([found[f"{name} {part}"] for part in (0, 1)], two_steps(name))


@pytest.mark.skipif(keras.backend.backend() == "jax", reason="JAX can keep to an address")
def test_several_processes_are_refused_where_they_would_listen_everywhere():
    with (
        pytest.raises(ValueError, match="KERAS_BACKEND=jax"),
        kis.distribute(f"0@{two_addresses()}"),
    ):
        pass


@on_jax
def test_two_processes_read_their_own_shards_and_one_writes(alone, tmp_path):
    hosts = two_addresses()
    spread_run.run(tmp_path / "run", 1)
    outs = [tmp_path / f"{index}.json" for index in (0, 1)]
    finish(
        *(start("spread_run", f"{i}@{hosts}", tmp_path / "run", 3, "mix", outs[i]) for i in (0, 1))
    )
    first, second = (json.loads(out.read_text()) for out in outs)
    assert (first["saves"], second["saves"], first["ends"]) == (2, 0, [1, 1])
    data = kis.data.mix((np.arange(16), [""] * 16), None, 8)
    for step in range(2, 6):
        rows = data.batch(step)["images"].tolist()
        assert rows[:4] in first["read"] and rows[:4] not in second["read"]
        assert rows[4:] in second["read"] and rows[4:] not in first["read"]
    assert_ends_alike(first, alone)
    assert first["weights"] == second["weights"]
    assert (first["listens"], second["listens"]) == (["127.0.0.2"], ["127.0.0.3"])


@on_jax
@pytest.mark.slow
def test_processes_with_different_settings_are_refused(tmp_path):
    command = [sys.executable, "-m", "keras_intraspeech", "train", "prior_paper_size", "--json"]
    hosts, pipes = two_addresses(), dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    for process in [
        subprocess.Popen(
            [*command, f"--out={tmp_path}", f"--seed={i}", f"--devices={i}@{hosts}"], **pipes
        )
        for i in (0, 1)
    ]:
        out, err = process.communicate()
        assert (process.returncode, out) == (2, "") and "different seeds or settings" in err


@pytest.mark.slow
def test_a_run_goes_on_in_a_moved_folder_with_fewer_devices(alone, tmp_path):
    finish(start("spread_run", "cpu:4", tmp_path / "old", 2, "mix", tmp_path / "out.json"))
    resumed = spread_run.run(shutil.move(tmp_path / "old", tmp_path / "new"), 3)
    assert resumed["saves"] == 1
    assert_ends_alike(resumed, alone)


@pytest.mark.slow
def test_tf_data_is_spread_too(tmp_path):
    finish(start("spread_run", "cpu:2", tmp_path / "two", 2, "tf.data", tmp_path / "out.json"))
    found = json.loads((tmp_path / "out.json").read_text())
    assert_ends_alike(found, spread_run.run(tmp_path / "one", 2, "tf.data"))


def test_a_batch_that_does_not_split_is_refused():
    with pytest.raises(ValueError, match="batch of 6 .* between 4 devices. .* such as 8"):
        kis.data.mix(tiny.pictures(16), None, 6).but(spread=Spread(4))[0]
    assert len(kis.data.mix(tiny.pictures(6)).but(spread=Spread(4))[0]["images"]) == 4


def test_choices_of_devices_are_read_loosely():
    assert parse_devices(" CPU: 4") == Devices("cpu", 4)
    assert parse_devices("1@a:1, [::1]:2") == Devices("processes", 1, ("a:1", "[::1]:2"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("gpu", "one, all, tpu"),
        ("cpu:0", "1 to 64"),
        ("2@a:1,b:1", "0 to 1"),
        ("0@a:1,a:1", "of its own"),
        ("0@a:99999", "1 to 65535"),
        ("0@a", "HOST:PORT"),
    ],
)
def test_a_bad_choice_of_devices_is_named(text, words):
    with pytest.raises(ValueError, match=words):
        parse_devices(text)
