import json
from typing import NamedTuple

import pytest

from keras_intraspeech.cli import caption, demo, evaluate, loading, main
from keras_intraspeech.cli import run as run_command
from keras_intraspeech.presets import preset_metadata

MUSHROOM = {
    "name": "mushroom",
    "parts": [
        {"shape": "cylinder", "center": [0, 0.3, 0], "size": [0.3, 0.6, 0.3], "color": "white"},
        {"shape": "sphere", "center": [0, 0.7, 0], "size": [1.0, 0.5, 1.0], "color": "main"},
    ],
}


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refused(self, *words):
        assert (self.status, self.out) == (2, "")
        assert self.err.count("Error:") == 1
        return all(str(word) in self.err for word in words)


LOADED = {}


def load_model(preset, kind, sampler=None):
    """Tracing a model takes seconds, so commands share each one."""
    key = str(preset_metadata(loading.find_preset(preset, kind)[0])["checksums"]), sampler
    if key not in LOADED:
        LOADED[key] = loading.load_model(preset, kind, sampler)
    return LOADED[key]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    for module in (caption, demo, evaluate, run_command):
        monkeypatch.setattr(module, "load_model", load_model)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Ran(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def mushroom(tmp_path):
    path = tmp_path / "toys.json"
    path.write_text(json.dumps([MUSHROOM]))
    return path


@pytest.fixture(scope="session")
def zoo(tmp_path_factory):
    """A folder of tiny untrained presets."""
    import keras

    import keras_intraspeech as kis
    from keras_intraspeech.worlds.toyhouse import KINDS, vocabulary

    keras.utils.set_random_seed(0)
    folder = tmp_path_factory.mktemp("zoo")
    tokenizer = kis.data.Tokenizer.from_words([*vocabulary(), *KINDS])
    text = dict(sequence_length=4, num_layers=1, hidden_dim=8, num_heads=1, intermediate_dim=8)
    sizes = dict(text, channels=(8,), strides=(8,), blocks=(0,))
    captioner = kis.Captioner.from_tokenizer(tokenizer, **sizes)
    captioner.save_to_preset(folder / "captioner")
    captioner.save_to_preset(folder / "weightless", weights=False)
    kis.LanguagePrior.from_tokenizer(tokenizer, **text).save_to_preset(folder / "prior")
    for name, moves in (("agent", 9), ("foreign_agent", 7)):
        hearing = dict(sizes, sequence_length=24, memory_dim=8)
        agent = kis.Agent.from_tokenizer(tokenizer, num_moves=moves, **hearing)
        agent.save_to_preset(folder / name)
    small = dict(text_dim=8, num_heads=1, scene_dim=8, memory_dim=8)
    grounded = kis.Agent.from_captioner(captioner, num_moves=9, **small)
    grounded.save_to_preset(folder / "grounded_agent")
    return folder
