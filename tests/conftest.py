import os
import uuid
from pathlib import Path

import pytest

import keras_intraspeech  # noqa: F401 (it quiets TensorFlow, which some tests import first)

# Tiny models spend longer handing work between threads than doing it.
for name in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(name, "1")
# Two test runs side by side must not each claim a whole GPU.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Keeps prepared images out of the user's cache."""
    monkeypatch.setenv("INTRASPEECH_CACHE", str(tmp_path_factory.getbasetemp() / "image-cache"))


@pytest.fixture(scope="session")
def shared_data():
    """Public sample files, which are kept beside the repository rather than in it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public sample files in ../shared/data are absent")
    return folder


@pytest.fixture
def hub(tmp_path_factory, monkeypatch):
    """Points the Hub's client, here and in subprocesses, at a stand-in and an empty cache."""
    from tests.hub import Hub

    server = Hub(tmp_path_factory.mktemp("huggingface"), monkeypatch)
    yield server
    server.close()


@pytest.fixture(scope="session")
def tower_files(tmp_path_factory):
    """The folder of a tiny untrained image backbone, as keras-hub saves one."""
    import keras
    import keras_hub

    keras.utils.set_random_seed(0)
    folder = str(tmp_path_factory.mktemp("tower"))
    backbone = keras_hub.models.ResNetBackbone([64], [3], [64], [1], [1], "basic_block")
    backbone.save_to_preset(folder)
    keras_hub.layers.ResNetImageConverter(scale=1 / 16, offset=-8).save_to_preset(folder)
    return Path(folder)


@pytest.fixture
def hub_tower(hub, tower_files):
    """A tiny `Tower` on the stand-in Hub. Its address is new, since towers are kept in memory."""
    from keras_intraspeech.data.towers import Tower

    name = f"lab/tower-{uuid.uuid4().hex[:8]}"
    hub.add(name, tower_files)
    return Tower(f"hf://{name}", side=32, grid=2)
