import json
import shutil
import time

import h5py
import keras
import numpy as np
import pytest
from huggingface_hub import ModelCard

import keras_intraspeech as kis
from keras_intraspeech.data import Preprocessor, Tokenizer
from keras_intraspeech.presets import Backbone, PresetModel, folders, list_presets, model_card, zoo

register = keras.saving.register_keras_serializable(package="preset_tests")
SECTIONS = {"Scores": "CIDEr-D 0.61.", "Data": "Photos by Ada Field."}
X = np.random.default_rng(0).normal(size=(8, 4)).astype("float32")


@register
class TinyBackbone(Backbone):
    def __init__(self, hidden_dim=16, shape=(2, 3), **kwargs):
        super().__init__(**kwargs)
        self.config = dict(hidden_dim=hidden_dim, shape=shape)
        self.trunk = keras.layers.Dense(hidden_dim)
        self.trunk.build((None, 4))
        self.blocks = [[keras.layers.Dense(hidden_dim), keras.layers.Dropout(0.1)] for _ in "ab"]
        self.top = keras.layers.Dense(hidden_dim)
        self.scale = self.add_weight(shape=(), initializer="random_normal")
        self(X)

    def call(self, x):
        x = self.trunk(x)
        for dense, dropout in self.blocks:
            x = dropout(dense(x))
        return self.top(x) * (1 + self.scale)


@register
class Tiny(PresetModel):
    backbone_cls = TinyBackbone

    def call(self, x):
        return self.backbone(x)


@register
class Other(PresetModel):
    pass


def tiny(**kwargs):
    preprocessor = Preprocessor(Tokenizer.from_words(["red", "drum"]), 6, (8, 12))
    return Tiny(TinyBackbone(**kwargs), preprocessor)


def output(model):
    return keras.ops.convert_to_numpy(keras.ops.cast(model(X), "float32"))


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def edit(folder, name, change):
    """Edits a JSON file as its author could, with a checksum to match."""
    value = json.loads((folder / name).read_text())
    change(value)
    (folder / name).write_text(json.dumps(value))
    if name != "metadata.json":
        checksum = folders.checksum(name, (folder / name).read_bytes())
        edit(folder, "metadata.json", lambda m: m["checksums"].update({name: checksum}))


@pytest.fixture(scope="module")
def shared_model():
    keras.utils.set_random_seed(0)
    return tiny()


@pytest.fixture
def model(shared_model):
    shared_model.origin = None
    return shared_model


@pytest.fixture
def saved(model, tmp_path):
    model.save_to_preset(tmp_path / "tiny")
    return tmp_path / "tiny"


def test_round_trip_keeps_outputs_and_preprocessing(model, saved):
    loaded = Tiny.from_preset(str(saved))
    np.testing.assert_array_equal(output(loaded), output(model))
    assert loaded.backbone.config == model.backbone.config
    assert loaded.preprocessor.get_config() == model.preprocessor.get_config()
    assert type(PresetModel.from_preset(saved)) is Tiny
    assert not np.allclose(output(Tiny.from_preset(saved, load_weights=False)), output(model))


def test_presets_load_beside_keras_hubs_own_networks(model, saved):
    import keras_hub

    keras_hub.models.GPT2Backbone(8, 1, 1, 4, 4)
    np.testing.assert_array_equal(output(Tiny.from_preset(saved)), output(model))


def test_keras_file_round_trip(model, tmp_path):
    model.save(tmp_path / "x.keras")
    loaded = keras.saving.load_model(tmp_path / "x.keras")
    np.testing.assert_array_equal(output(loaded), output(model))
    assert loaded.preprocessor.get_config() == model.preprocessor.get_config()


def test_files_are_repeatable_and_hold_no_local_path(saved, tmp_path):
    time.sleep(1)  # HDF5 can record the time, in whole seconds.
    Tiny.from_preset(saved).save_to_preset(tmp_path / "again" / "tiny")
    assert contents(tmp_path / "again" / "tiny") == contents(saved)
    assert not any(str(tmp_path).encode() in content for content in contents(saved).values())


def test_float16_is_compact_and_loads_as_float32(tmp_path):
    model = tiny(hidden_dim=128)
    before = output(model)
    model.save_to_preset(tmp_path, dtype="float16")
    np.testing.assert_array_equal(output(model), before)
    assert (tmp_path / "model.weights.h5").stat().st_size < 2.2 * model.count_params()
    loaded = Tiny.from_preset(tmp_path)
    assert {weight.dtype for weight in loaded.weights} == {"float32"}
    np.testing.assert_allclose(output(loaded), before, atol=5e-3)


@pytest.mark.parametrize("dtype", ["bfloat16", "mixed_bfloat16"])
def test_dtype_reaches_every_layer_and_is_not_saved(model, saved, dtype):
    loaded = Tiny.from_preset(saved, dtype=dtype)
    assert loaded.backbone.top.dtype_policy.name == dtype
    assert keras.config.dtype_policy().name == "float32"
    loaded.save_to_preset(saved)
    again = Tiny.from_preset(saved)
    assert again.backbone.top.compute_dtype == "float32"
    np.testing.assert_allclose(output(again), output(model), atol=0.05)


@pytest.mark.parametrize("part", [lambda m: m, lambda m: m.backbone], ids=["model", "backbone"])
def test_optimizer_state_is_left_out(part, tmp_path):
    model = tiny()
    part(model).compile(optimizer="adam", loss="mse")
    part(model).fit(X, np.zeros((8, 16)), verbose=0)
    model.save_to_preset(tmp_path)
    with h5py.File(tmp_path / "model.weights.h5") as file:
        assert "optimizer" not in file
    np.testing.assert_array_equal(output(Tiny.from_preset(tmp_path)), output(model))


def test_models_that_share_a_layer_each_save_whole(tmp_path):
    first, second = tiny(), tiny()
    second.backbone.trunk = first.backbone.trunk
    assert second.count_params() == first.count_params()
    assert any(weight is first.backbone.trunk.kernel for weight in second.weights)
    for name, model in {"first": first, "second": second}.items():
        model.save_to_preset(tmp_path / name)
        np.testing.assert_array_equal(output(Tiny.from_preset(tmp_path / name)), output(model))


def test_a_model_needs_no_preprocessor(saved):
    Tiny(TinyBackbone()).save_to_preset(saved)
    assert Tiny.from_preset(saved).preprocessor is None
    assert not (saved / "tokenizer.json").exists()


def test_architecture_only(model, saved):
    model.save_to_preset(saved, weights=False)
    assert not (saved / "model.weights.h5").exists()
    assert "load_weights=False" in (saved / "README.md").read_text()
    with pytest.raises(ValueError, match="no weights.*load_weights=False"):
        Tiny.from_preset(saved)
    assert Tiny.from_preset(saved, load_weights=False).count_params() == model.count_params()


@pytest.mark.parametrize(
    "damage", ["flipped", "missing", pytest.param("truncated", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("name", [*folders.MODEL_FILES, "metadata.json"])
def test_a_damaged_file_is_named(saved, name, damage):
    keeper = tiny()
    keeper.keepsakes = b"frames"
    keeper.save_to_preset(saved)
    path = saved / name
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle] ^= 0x80
    path.write_bytes(content if damage == "flipped" else content[:middle])
    if damage == "missing":
        path.unlink()
    with pytest.raises(ValueError, match=path.name):
        Tiny.from_preset(saved)


def test_windows_line_ends_and_a_byte_order_mark_do_no_harm(model, saved):
    for path in saved.glob("*.json"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    np.testing.assert_array_equal(output(Tiny.from_preset(saved)), output(model))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("metadata.json", lambda m: m.update(format_version=2), "newer.*Upgrade"),
        ("metadata.json", lambda m: m.pop("checksums"), "checksums"),
        ("config.json", lambda c: c["config"].update(hidden_dim=8), "does not fit"),
        ("config.json", lambda c: c.update(registered_name="absent>Thing"), "absent>Thing"),
        ("config.json", lambda c: c.update(registered_name="preset_tests>Other"), "no backbone"),
        ("config.json", lambda c: c["config"].update(shape=[{"class_name": "A"}]), "plain values"),
        ("preprocessor.json", lambda c: c["config"].update(crop=1), "do not fit.*crop"),
    ],
)
def test_a_preset_that_does_not_fit_is_refused(saved, name, change, message):
    edit(saved, name, change)
    with pytest.raises(ValueError, match=message):
        Tiny.from_preset(saved)


def test_the_wrong_class_names_the_right_one(saved):
    with pytest.raises(ValueError, match=r"Tiny\.from_preset"):
        Other.from_preset(saved)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (1e6, "too large for float16")])
def test_unusable_weights_do_not_replace_good_ones(saved, value, message):
    before, broken = contents(saved), tiny()
    broken.backbone.scale.assign(value)
    with pytest.raises(ValueError, match=message):
        broken.save_to_preset(saved, dtype="float16")
    assert contents(saved) == before


def test_what_could_not_be_loaded_is_not_saved(tmp_path):
    class Unregistered(Tiny):
        pass

    with pytest.raises(ValueError, match="register_keras_serializable"):
        Unregistered(TinyBackbone()).save_to_preset(tmp_path)
    model = tiny()
    model.add_weight(shape=(), name="stray")
    with pytest.raises(ValueError, match="would lose.*stray"):
        model.save_to_preset(tmp_path)
    assert not contents(tmp_path)


def edited(folder):
    card = model_card("tiny", "Tiny", "My notes.", SECTIONS, license="mit")
    (folder / "README.md").write_text(card)
    return card


@pytest.mark.parametrize("is_reloaded", [False, True])
def test_an_edited_card_stays_while_it_is_true_and_is_then_set_aside(tmp_path, is_reloaded):
    model = tiny()
    model.save_to_preset(tmp_path, "float16")
    mine = edited(tmp_path)
    model = Tiny.from_preset(tmp_path) if is_reloaded else model
    for dtype in ("float16", "float32", "float32"):
        model.save_to_preset(tmp_path, dtype)
        assert [path.read_text() for path in tmp_path.glob("*.md")] == [mine]

    model.backbone.scale.assign(2.0)
    with pytest.warns(UserWarning, match="README.edited"):
        model.save_to_preset(tmp_path)
    card = ModelCard.load(tmp_path / "README.md")
    assert "0.61" not in card.text and "Ada Field" in card.text and card.data.license == "mit"
    assert [path.read_text() for path in tmp_path.glob("README.edited-*.md")] == [mine]


def test_scores_written_for_another_model_do_not_stay(tmp_path):
    first, second = tiny(), tiny()
    first.save_to_preset(tmp_path)
    second.save_to_preset(tmp_path)
    edited(tmp_path)
    with pytest.warns(UserWarning, match="README.edited"):
        first.save_to_preset(tmp_path)
    assert "0.61" not in (tmp_path / "README.md").read_text()


def test_a_given_card_loses_no_edit(model, saved):
    for notes in ("First notes", "Second notes"):
        (saved / "README.md").write_text(notes)
        with pytest.warns(UserWarning, match="README.edited"):
            model.save_to_preset(saved, card="New")
    model.save_to_preset(saved, card="Newer")
    assert {path.read_text() for path in saved.glob("*.md")} == {
        "First notes",
        "Second notes",
        "Newer",
    }


def test_a_users_own_model_has_no_licence(saved):
    assert ModelCard.load(saved / "README.md").data.license is None


def test_a_backbone_loads_alone_and_brings_its_terms(model, saved, tmp_path):
    edited(saved)
    backbone = TinyBackbone.from_preset(saved)
    np.testing.assert_array_equal(output(backbone), output(model))
    Tiny(backbone).save_to_preset(tmp_path / "built")
    card = (tmp_path / "built" / "README.md").read_text()
    assert "Ada Field" in card and "0.61" not in card
    fresh = Backbone.from_preset(saved, load_weights=False, dtype="mixed_bfloat16")
    assert (type(fresh), fresh.top.compute_dtype) == (TinyBackbone, "bfloat16")
    assert not np.allclose(output(fresh), output(model), atol=0.01)
    with pytest.raises(ValueError, match=r"not PriorBackbone.*TinyBackbone\.from_preset"):
        kis.models.PriorBackbone.from_preset(saved)
    with pytest.raises(ValueError, match="cannot be quantized"):
        backbone.quantize("int8")


def test_a_tokenizer_loads_alone(model, saved):
    assert Tokenizer.from_preset(saved).get_config() == model.preprocessor.tokenizer.get_config()
    with pytest.raises(ValueError, match="has no tokenizer"):
        Tokenizer.from_preset("program_agent_gridcraft")


@pytest.mark.parametrize(
    ("name", "fingerprint"),
    [
        ("agent_babyai", "d14a2215a494aafc"),
        ("agent_toyhouse_paper", "dd66008e6f543573"),
        ("captioner_flickr8k", "d7115da9407ae49d"),
        ("listener_toyhouse", "97f005de223e0662"),
        ("program_agent_gridcraft", "43d050f721171d44"),
    ],
)
def test_fingerprints_are_those_that_version_1_stored_in_keras_files(name, fingerprint):
    assert PresetModel.from_preset(name).origin.fingerprint.startswith(fingerprint)


def test_every_shipped_file_matches_its_checksum():
    assert not any(map(folders.altered_files, zoo.builtin_folders().values()))


def test_builtin_names(model, saved, monkeypatch):
    shutil.copytree(saved, saved.with_name(".saving-abandoned"))
    monkeypatch.setattr(zoo.resources, "files", lambda package: saved.parent)
    assert list(Tiny.presets) == ["tiny"]
    assert Other.presets == {}
    assert list_presets() == [
        {"name": "tiny", "class": "Tiny", "parameters": model.count_params(), "has_weights": True}
    ]
    np.testing.assert_array_equal(output(Tiny.from_preset("tiny")), output(model))
    with pytest.raises(ValueError, match="Did you mean 'tiny'"):
        Tiny.from_preset("tinny")
    with pytest.raises(FileNotFoundError, match="absent"):
        Tiny.from_preset(saved / "absent")
    with pytest.raises(ValueError, match="revision"):
        Tiny.from_preset("tiny", revision="v1")
