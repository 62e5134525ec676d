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


def test_a_failed_start_shows_what_was_hidden(monkeypatch, capfd):
    def broken(name):
        os.write(2, b"libfoo.so is missing\n")
        raise ImportError(name)

    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(loading, "import_module", broken)
    with pytest.raises(ImportError):
        loading.start_keras()
    os.write(2, b"and later output\n")
    assert capfd.readouterr().err == "libfoo.so is missing\nand later output\n"


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_is_quiet(options):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*INTRASPEECH, "presets", *options], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_ctrl_c_is_quiet_and_leaves_no_frames(tmp_path):
    with subprocess.Popen(
        [*INTRASPEECH, "render", "--count", "100000", "--out", tmp_path],
        stderr=subprocess.PIPE,
        # A shell starts background jobs with this signal ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (tmp_path / "000005.png").exists():
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == b"Rendering...\n"
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == []
