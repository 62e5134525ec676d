import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import typer
from PIL import Image

from keras_intraspeech.cli import COMMANDS, app, loading

INTRASPEECH = [sys.executable, "-m", "keras_intraspeech"]


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "keras_intraspeech", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"keras", "tensorflow", "jax", "numba", "numpy", "gymnasium"}
    assert all(command.__name__ in done.stdout for command in COMMANDS)


def test_the_manual_names_every_option():
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()
    for name, command in typer.main.get_command(app).commands.items():
        section = manual.split(f"## `{name}`")[1].split("\n## ")[0]
        options = {o for p in command.params for o in p.opts if o.startswith("--")}
        assert options <= set(re.findall(r"--[a-z-]+", section)), name


def test_a_misspelt_command_gets_the_nearest_name(run):
    assert run("evalute").refused("'evaluate'")


def test_standard_error_holds_no_start_up_noise(zoo, tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "a.png")
    settings = {k: v for k, v in os.environ.items() if not k.startswith(("TF_CPP", "TF_ENABLE"))}
    command = [*INTRASPEECH, "caption", tmp_path, "--preset", zoo / "captioner", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, env=settings)
    assert (done.returncode, done.stderr) == (0, "Captioning...\n")
    assert "a.png" in done.stdout


@pytest.mark.parametrize("backend", ["tensorflow", "jax", "torch"])
def test_each_backend_is_accepted_where_it_is_installed(backend, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", backend)
    monkeypatch.setattr(loading, "find_spec", {backend: object()}.get)
    with loading.importing_keras():
        pass
    monkeypatch.setattr(loading, "find_spec", {}.get)
    with pytest.raises(ValueError, match=f"pip install {backend}"):
        loading.start_keras()


def test_a_misspelt_backend_gets_the_nearest_name(run, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "pytorch")
    assert run("imagine", "a ball", "--out", "a.png").refused("Did you mean 'torch'")


@pytest.mark.slow
def test_a_command_runs_on_torch(zoo, tmp_path):
    pytest.importorskip("torch")
    Image.new("RGB", (9, 9)).save(tmp_path / "a.png")
    command = [*INTRASPEECH, "caption", tmp_path, "--preset", zoo / "captioner"]
    assert b"a.png: " in subprocess.check_output(
        command, env=os.environ | {"KERAS_BACKEND": "torch"}
    )


def test_every_command_that_writes_can_be_told_to_overwrite():
    for name, command in typer.main.get_command(app).commands.items():
        options = {option for parameter in command.params for option in parameter.opts}
        assert "--overwrite" in options or not options & {"--out", "--gif"}, name


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_is_quiet(options):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*INTRASPEECH, "presets", *options], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def stopped_render(folder, how):
    with subprocess.Popen(
        [*INTRASPEECH, "render", "--count", "100000", "--out", folder],
        stderr=subprocess.PIPE,
        # A shell starts background jobs with this signal ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (folder / "000005.png").exists():
            time.sleep(0.05)
        process.send_signal(how)
        assert process.communicate()[1] == b"Rendering...\n"
    return process.returncode


def test_ctrl_c_is_quiet_and_leaves_no_frames(tmp_path):
    assert stopped_render(tmp_path, signal.SIGINT) == 130
    assert list(tmp_path.iterdir()) == []


def test_a_killed_render_can_be_run_again(run, tmp_path):
    assert stopped_render(tmp_path, signal.SIGKILL) == -signal.SIGKILL
    Path("099999.png").touch()  # A kill can come between making a file and filling it.
    assert run("render", "--count", 2, "--out", tmp_path).status == 0
    assert sorted(os.listdir()) == ["000000.png", "000001.png", "metadata.jsonl"]


PROGRAM = """
import ctypes, signal, time
from keras_intraspeech.cli import loading, main, presets

def ctrl_c():
    signal.raise_signal(signal.SIGINT)

def in_a_callback():
    ctypes.CFUNCTYPE(None)(ctrl_c)()
    for _ in range(2000):
        time.sleep(0.01)
    return []

def in_a_callback_that_was_needed():
    ctypes.CFUNCTYPE(None)(ctrl_c)()
    raise RuntimeError("no compiled object")

def in_an_import():
    def careless(name):
        try:
            ctrl_c()
        except BaseException:
            pass
    loading.import_module = careless
    loading.start_keras()
    return []

signal.signal(signal.SIGINT, signal.default_int_handler)
presets.list_presets = {}
main(["presets"])
"""


@pytest.mark.parametrize(
    "where", ["in_a_callback", "in_a_callback_that_was_needed", "in_an_import"]
)
def test_ctrl_c_is_not_lost(where):
    done = subprocess.run([sys.executable, "-c", PROGRAM.format(where)], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"")
