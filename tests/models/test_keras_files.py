"""`model.save("x.keras")`, loaded in a fresh process, which prints no noise."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np

import keras_intraspeech as kis
from tests import tiny
from tests.models.test_every_model import PROBES, probe

# All are loaded before the probes are imported, since those import much more.
LOAD = """
import pathlib, sys
import keras_intraspeech, keras
paths = sorted(pathlib.Path(sys.argv[1]).glob("*.keras"))
models = {path: keras.saving.load_model(path) for path in paths}
import numpy as np
from tests.models.test_every_model import probe
for path, model in models.items():
    steps = int(model.optimizer.iterations.numpy()) if model.compiled else 0
    np.savez(path.with_suffix(".npz"), outputs=probe(model), steps=steps)
"""


def test_every_model_survives(hub, hub_tower, tmp_path):
    models = {name: tiny.trained(name) for name in PROBES}
    towered = kis.Captioner.from_tokenizer(tiny.TOKENIZER, tower=hub_tower, **tiny.TEXT)
    towered.fit(*tiny.pictures(4), batch_size=4, verbose=0)
    models["towered"] = towered
    small = dict(text_dim=8, num_heads=1, scene_dim=8, memory_dim=8)
    models["grounded"] = kis.Agent.from_captioner(models["Captioner"], num_moves=3, **small)
    expected = {name: probe(model) for name, model in models.items()}
    for name, model in models.items():
        model.save(tmp_path / f"{name}.keras")

    hub.offline()
    # The second file holds a sampler of keras-hub's, which the first only names.
    models["Captioner"].save(tmp_path / "Captioner.keras")
    command = [sys.executable, "-c", LOAD, tmp_path]
    plain = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    root = Path(__file__).parents[2]
    done = subprocess.run(command, capture_output=True, text=True, cwd=root, env=plain)
    assert done.returncode == 0, done.stderr
    assert done.stderr == ""
    for name, model in models.items():
        loaded = np.load(tmp_path / f"{name}.npz")
        np.testing.assert_allclose(loaded["outputs"], expected[name], atol=1e-4, err_msg=name)
        assert loaded["steps"] == (model.optimizer.iterations.numpy() if model.compiled else 0)

    with zipfile.ZipFile(tmp_path / "towered.keras") as archive:
        with h5py.File(archive.open("model.weights.h5")) as file:
            file.visit((names := []).append)
            arrays = [file[n] for n in names if isinstance(file[n], h5py.Dataset)]
            stored = sum(array.size for array in arrays if "optimizer" not in array.name)
    assert stored == towered.backbone.count_params()
