"""How each shipped preset is made: its data, size and schedule. Importing this loads no Keras."""

import dataclasses
import importlib
import os
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from keras_intraspeech.checks import unknown_name
from keras_intraspeech.recipes.settings import is_of_version_1, with_overrides

if TYPE_CHECKING:
    from keras_intraspeech.training import Speed

__all__ = ["RECIPES", "Result", "default_settings", "train"]

_MODULES = {
    "captioner_toyhouse": "toyhouse.speech",
    "listener_toyhouse": "toyhouse.speech",
    "prior_toyhouse": "toyhouse.speech",
    "vqvae_toyhouse": "toyhouse.vqvae",
    "image_transformer_toyhouse": "toyhouse.image_transformer",
    "captioner_toyhouse_generative": "toyhouse.generative_speech",
    "agent_toyhouse_paper": "toyhouse.paper_agent",
    "agent_toyhouse_silent": "toyhouse.paper_agent",
    "agent_toyhouse": "toyhouse.grounded_agent",
    "agent_babyai": "babyai",
    "captioner_flickr8k": "photos",
    "captioner_aerial": "photos",
    "program_agent_gridcraft": "program_agent",
    "captioner_paper_size": "paper_size",
    "listener_paper_size": "paper_size",
    "prior_paper_size": "paper_size",
    "vqvae_paper_size": "paper_size",
    "image_transformer_paper_size": "paper_size",
    "agent_paper_size": "paper_size",
}
"""Each module has `SETTINGS`, a frozen dataclass for each of its names, and `build(job)`.

One that reads data from outside has `inputs(name, settings)` too, which returns a `Job`'s.
One whose defaults have changed has `VERSION_1`, those with which a run of that format goes on.
"""

RECIPES = tuple(_MODULES)


class Result(NamedTuple):
    """How a training ended.

    Attributes:
        finished: False if time ran out. The same call then resumes.
        preset: The folder that holds the model.
        scores: JSON-able figures, which are empty until the run has finished.
        hardware: A sentence on the devices and the precision.
    """

    finished: bool
    preset: Path
    scores: dict[str, Any]
    hardware: str = ""


def default_settings(name: str, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Returns the settings that made the shipped preset of that name, but for any `overrides`."""
    return dataclasses.asdict(with_overrides(_module(name).SETTINGS[name], overrides or {}))


def train(
    name: str,
    out: str | os.PathLike[str],
    *,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    max_minutes: float | None = None,
    verbose: int = 1,
    speed: "Speed | None" = None,
    overwrite: bool = False,
) -> Result:
    """Rebuilds a preset. Called again with the same arguments, it resumes.

    Once the run has finished, the same call returns its result and writes nothing.

    Args:
        name: One of `RECIPES`.
        out: Becomes the preset. Checkpoints and TensorBoard logs go to its `run` folder.
        seed: Decides the data, the first weights and all noise.
        overrides: Settings to change, as values or as text; see `default_settings`.
        max_minutes: Pause at the first checkpoint after this long. `out` then holds the model
            as far as it has been trained.
        verbose: 0 prints nothing, 1 a progress bar, and 2 a line for each epoch.
        speed: From `kis.training.choose_speed`, to overrule the precision or XLA. The devices
            are those of the active scope: see `kis.distribute`.
        overwrite: Replace a model that this run did not save, which stays until the run has
            finished, and discard a run with other settings.
    """
    from keras_intraspeech.recipes.job import Job

    module = _module(name)
    folder, settings = Path(out).expanduser(), module.SETTINGS[name]
    if not overwrite and is_of_version_1(folder, name):
        settings = with_overrides(settings, getattr(module, "VERSION_1", {}))
    settings = with_overrides(settings, overrides or {})
    inputs = module.inputs(name, settings) if hasattr(module, "inputs") else {}
    job = Job(name, folder, seed, settings, max_minutes, verbose, inputs, speed, overwrite)
    return job.run(module.build)


def _module(name: str) -> ModuleType:
    if name not in _MODULES:
        raise unknown_name("recipe", name, RECIPES)
    return importlib.import_module(f"{__name__}.{_MODULES[name]}")
