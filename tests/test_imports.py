import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import keras_intraspeech as kis

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "code",
    [
        "import keras_intraspeech.worlds, keras_intraspeech.worlds.toyhouse",
        "import keras_intraspeech.programs, keras_intraspeech.experience.gridcraft_runs",
        "import keras_intraspeech.recipes.settings, keras_intraspeech.recipes.scoring",
        "import keras_intraspeech.cli, keras_intraspeech.data.sheets",
        "from keras_intraspeech.data import find_images, read_image",
        "import keras_intraspeech as kis; kis.presets.list_presets()",
    ],
)
def test_no_framework_is_loaded(code):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "keras_intraspeech" in loaded
    assert not loaded & {"keras", "keras_hub", "tensorflow", "jax", "trimesh"}


@pytest.mark.parametrize("package", [kis, kis.data, kis.presets], ids=lambda p: p.__name__)
def test_every_lazy_export_resolves(package):
    assert set(package.__all__) <= set(dir(package))
    assert [name for name in dir(package) if not hasattr(package, name)] == []
    assert not hasattr(package, "absent")


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    modules = (ROOT / "keras_intraspeech").rglob("*.py")
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in modules}
    assert set(listed) == found | {"keras_intraspeech_weights"}
