"""What must happen when Keras or TensorFlow is imported, without importing either sooner."""

import importlib.util
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

_MODELS = "Agent Captioner EndToEndAgent ImageTransformer LanguagePrior Listener ProgramAgent VQVAE"
_BACKBONES = "Agent Captioner EndToEnd Grounded ImageTransformer Listener Prior ProgramAgent VQVAE"
_BACKBONES += " Stepwise"
_LOG_LINE = re.compile(
    rb"(?m)^(WARNING: All log messages before absl|[IWE]\d{4} \d\d:|[\d-]{10} [\d:.]+ [IWE] ).*\n"
)


def prepare() -> None:
    """Makes TensorFlow start quietly, and lets Keras find our classes in a `.keras` file."""
    if "tensorflow" not in sys.modules:
        # TensorFlow leaves oneDNN's faster convolutions off on many processors that they suit.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
        if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "0":
            sys.meta_path.insert(0, _Around("tensorflow", _without_log_lines))
    if "keras" in sys.modules:
        _register()
    else:
        sys.meta_path.insert(0, _Around("keras", _then_register))


class _Around:
    """A finder of modules that wraps the import of one of them in a context."""

    def __init__(self, name: str, context: Callable[[], Any]) -> None:
        self.name, self.context, self.is_looking = name, context, False

    def find_spec(self, name: str, *_: Any) -> Any:
        if name != self.name or self.is_looking:
            return None
        self.is_looking = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.is_looking = False
        if spec is not None and spec.loader is not None:
            spec.loader.exec_module = self.context()(spec.loader.exec_module)
        return spec


class _StandIn:
    """Holds a class's place in Keras's registry, until its module replaces it."""

    def __init__(self, package: str, name: str) -> None:
        self.package, self.name = package, name

    def from_config(self, config: dict[str, Any]) -> Any:
        import_module("keras_intraspeech.models")
        module = import_module(f"keras_intraspeech.{self.package}")
        return getattr(module, self.name).from_config(config)


def _register() -> None:
    trainers = [n for n in import_module("keras_intraspeech.training").__all__ if n[0].isupper()]
    models = [*_MODELS.split(), *(f"{name}Backbone" for name in _BACKBONES.split())]
    registry = import_module("keras.saving").get_custom_objects()
    for package, names in (("models", models), ("training", trainers)):
        for name in names:
            registry.setdefault(f"keras_intraspeech>{name}", _StandIn(package, name))


@contextmanager
def _then_register() -> Iterator[None]:
    yield
    _register()


@contextmanager
def _without_log_lines() -> Iterator[None]:
    """TensorFlow's libraries write to the descriptor itself, before they read their log level."""
    sys.stderr.flush()
    with tempfile.TemporaryFile() as held, open(os.dup(2), "wb") as real:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(real.fileno(), 2)
            held.seek(0)
            real.write(_LOG_LINE.sub(b"", held.read()))
