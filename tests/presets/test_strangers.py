"""A preset from someone else runs no code, reads no other file and claims no great memory."""

import io
import json
import pickle
import random
import shutil
import zipfile

import h5py
import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.data import Tokenizer
from keras_intraspeech.presets import PresetModel, configs, folders
from keras_intraspeech.presets.publishing import hub_files
from tests import tiny


@keras.saving.register_keras_serializable(package="stranger_tests")
class Bystander:
    def __init__(self, *args, **kwargs):
        pytest.fail("A preset built a class of its own choice.")

    def get_config(self):
        return {}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    tiny.model("Captioner").save_to_preset(folder)
    return folder


@pytest.fixture
def preset(original, tmp_path):
    return shutil.copytree(original, tmp_path / "preset")


def put(preset, name, content=None):
    """Changes a file as its author could, with a checksum to match."""
    if content is not None:
        (preset / name).write_bytes(content)
    metadata = json.loads((preset / folders.METADATA).read_bytes())
    metadata["checksums"][name] = folders.checksum(name, (preset / name).read_bytes())
    (preset / folders.METADATA).write_bytes(folders.to_json(metadata))


def configure(preset, name, registered_name=None, without=(), **arguments):
    entry = json.loads((preset / name).read_bytes())
    entry["config"] = {k: v for k, v in entry["config"].items() if k not in without} | arguments
    entry["registered_name"] = registered_name or entry["registered_name"]
    put(preset, name, folders.to_json(entry))


def refused(preset, message, **options):
    with pytest.raises(ValueError, match=message):
        PresetModel.from_preset(preset, **options)


@pytest.mark.parametrize("name", [*sorted({*folders.FILES} - {folders.KEEPSAKES}), "assets"])
def test_a_link_out_of_the_folder_is_neither_loaded_nor_published(preset, tmp_path, name):
    (preset / name).symlink_to((preset / name).rename(tmp_path / "outside"))
    refused(preset, "leads out of the preset")
    with pytest.raises(ValueError, match="leads out of the preset"):
        hub_files(preset, "me/mine")


def test_an_unfinished_save_is_no_way_out(preset, original):
    (preset / ".committed").symlink_to(original)
    refused(preset, "leads out of the preset")


@pytest.mark.parametrize("name", ["assets", "assets/tokenizer", ".committed"])
def test_saving_writes_through_no_link(preset, tmp_path, name):
    (outside := tmp_path / "outside").mkdir()
    shutil.rmtree(preset / name, ignore_errors=True)
    (preset / name).symlink_to(outside)
    with pytest.raises(ValueError, match="link"):
        folders.write_preset(preset, {folders.VOCABULARY: b"words"}, {})
    assert not list(outside.iterdir())


def test_links_to_the_folder_and_within_it_are_fine(preset, tmp_path):
    (preset / folders.WEIGHTS).symlink_to((preset / folders.WEIGHTS).rename(preset / "kept"))
    (tmp_path / "latest").symlink_to(preset)
    assert type(PresetModel.from_preset(tmp_path / "latest")) is kis.Captioner


@pytest.mark.parametrize(
    ("place", "loads"),
    [("cache/models--a--b/blobs", True), ("cache/blobs/ab", True), ("outside", False)],
)
def test_the_caches_layout_allows_only_its_own_blobs(preset, tmp_path, place, loads):
    snapshot = shutil.copytree(preset, tmp_path / "cache/models--a--b/snapshots" / ("c" * 40))
    (tmp_path / place).mkdir(parents=True)
    blobs = snapshot.parents[1] / "blobs"
    if not blobs.exists():
        blobs.symlink_to(tmp_path / place)
    (snapshot / folders.CARD).rename(tmp_path / place / ("ab" * 32))
    (snapshot / folders.CARD).symlink_to(blobs / ("ab" * 32))
    if loads:
        assert folders.read_card(snapshot) == folders.read_card(preset)
    else:
        refused(snapshot, "leads out of the preset")


def external_link(file, name, value, outside):
    file[name] = h5py.ExternalLink(str(outside), name)


def soft_link(file, name, value, outside):
    file["kept"], file[name] = value, h5py.SoftLink("/kept")


def external_storage(file, name, value, outside):
    file.create_dataset(name, value.shape, value.dtype, external=[(outside, 0, value.nbytes)])


def virtual(file, name, value, outside):
    layout = h5py.VirtualLayout(value.shape, value.dtype)
    layout[...] = h5py.VirtualSource(str(outside), name, value.shape)
    file.create_virtual_dataset(name, layout)


def compressed(file, name, value, outside):
    file.create_dataset(name, data=value, compression="gzip")


def hollow(file, name, value, outside):
    file.create_dataset(name, (10**6, 10**5), "float32")


def text(file, name, value, outside):
    file[name] = "words"


H5_FAULTS = {
    external_link: "is a link",
    soft_link: "is a link",
    external_storage: "from another file",
    virtual: "from another file",
    compressed: "not an uncompressed array",
    hollow: "claim more bytes",
    text: "array of numbers",
}


@pytest.mark.parametrize("fault", H5_FAULTS)
def test_weights_must_be_plain_arrays_in_the_file(preset, original, fault):
    with h5py.File(preset / folders.WEIGHTS, "r+") as file:
        name = file.visit(lambda name: name if name.endswith("vars/0") else None)
        value = file[name][...]
        del file[name]
        fault(file, name, value, original / folders.WEIGHTS)
    put(preset, folders.WEIGHTS)
    refused(preset, H5_FAULTS[fault])


@pytest.mark.parametrize("name", ["../outside", "run/checkpoint.npz", "code.py"])
def test_metadata_names_only_a_presets_files(preset, name):
    (preset / "run").mkdir()
    put(preset, name, b"other")
    refused(preset, "no file of a preset")


@pytest.mark.parametrize("name", [folders.METADATA, folders.CONFIG])
def test_endless_nesting_is_damage(preset, name):
    (preset / name).write_text("[" * 100_000)
    refused(preset, "damaged")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (folders.TASK, "preset for Bystander"),
        (folders.CONFIG, "no backbone"),
        (folders.PREPROCESSOR, "no preprocessor"),
        (folders.TOKENIZER, "no tokenizer"),
    ],
)
def test_a_file_chooses_only_among_classes_of_its_kind(preset, name, message):
    configure(preset, name, "stranger_tests>Bystander")
    refused(preset, message)


def test_a_users_own_subclass_still_loads(preset):
    @keras.saving.register_keras_serializable(package="stranger_tests")
    class Mine(Tokenizer):
        pass

    configure(preset, folders.TOKENIZER, "stranger_tests>Mine")
    assert type(PresetModel.from_preset(preset).preprocessor.tokenizer) is Mine


@pytest.mark.parametrize(
    "tower",
    [{"address": a} for a in ("towers/mine", "file:///a/b", "kaggle://a/b", "hf://../b", None)]
    + [{"address": "hf://a/b", "revision": r} for r in ("../../../token", "/token", 1)]
    + ["hf://a/b"],
)
def test_a_tower_is_a_repository_on_the_hub(hub, preset, tower):
    kind = "keras_intraspeech>TowerPreprocessor"
    configure(preset, folders.PREPROCESSOR, kind, ["image_size"], tower=tower, feature_dim=8)
    refused(preset, "preprocessor.json is refused.*(address|revision)")
    assert not hub.requests


def archive(**header):
    with (
        zipfile.ZipFile(file := io.BytesIO(), "w") as packed,
        packed.open("frames.npy", "w") as npy,
    ):
        np.lib.format.write_array_header_1_0(npy, {"fortran_order": False, **header})
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps([1]), "no NumPy archive"),
        (archive(descr="|O", shape=(1,)), "is a pickle"),
        (archive(descr="|u1", shape=(10**6, 72, 96, 3)), "the limit is"),
    ],
    ids=["pickle", "objects", "huge"],
)
def test_keepsakes_are_plain_arrays(preset, content, message):
    put(preset, folders.KEEPSAKES, content)
    refused(preset, message)


@pytest.mark.parametrize("load_weights", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "sizes",
    [
        dict(vocabulary_size=10**12),
        dict(vocabulary_size=60_000, hidden_dim=1000),
        dict(num_layers=60_000, hidden_dim=2, intermediate_dim=1),
        dict(blocks=[10**10]),
        dict(channels=[1] * 2000, strides=[1] * 2000, blocks=[0] * 2000),
        dict(image_size=[2000, 2000], strides=[1]),
        dict(image_size=[2000, 2000], strides=[1], without=["hidden_dim"]),
        dict(channels=[1], strides=[1], hidden_dim=20_000, without=["image_size"]),
        dict(features=[3000, 1, 1]),
    ],
    ids=lambda sizes: str(sizes)[:60],
)
def test_sizes_far_beyond_the_weights_are_refused_unbuilt(preset, monkeypatch, sizes, load_weights):
    def small(*arguments, meshgrid=np.meshgrid, **options):
        assert np.prod([len(axis) for axis in arguments]) < 1000
        return meshgrid(*arguments, **options)

    monkeypatch.setattr(np, "meshgrid", small)
    configure(preset, folders.CONFIG, **sizes)
    refused(preset, "would need far more|at most 1,000 layers", load_weights=load_weights)


def test_without_weights_sizes_are_held_against_the_metadata(preset):
    configure(preset, folders.CONFIG, vocabulary_size=60_000, hidden_dim=1000)
    refused(preset, "would need far more", load_weights=False)


def test_sizes_that_cost_no_weights_have_limits_of_their_own(preset):
    configure(preset, folders.PREPROCESSOR, image_size=[50_000, 50_000])
    refused(preset, "at most 2,048 a side")
    for part in ("vqvae", "reader"):
        with pytest.raises(ValueError, match="at most 4,096 codes"):
            configs.check_sizes({part: dict(image_size=[512, 512], strides=[2], code_dim=4)}, 10**8)
    with pytest.raises(ValueError, match="reach must"):
        tiny.model("ImageTransformer", vqvae=tiny.model("VQVAE"), reach=10_000)


def test_what_would_be_refused_is_not_saved(tmp_path):
    model = tiny.model("Captioner")
    model.preprocessor.image_size = (3000, 3000)
    with pytest.raises(ValueError, match="at most 2,048 a side"):
        model.save_to_preset(tmp_path / "wide")


@pytest.mark.parametrize("is_read", [False, True])
def test_weights_are_counted_without_being_made_then_or_later(is_read):
    add_weight = keras.Layer.add_weight

    def build():
        assert keras.Layer.add_weight is add_weight
        layer = keras.Layer()
        weight = layer.add_weight(shape=(1000, 1000), initializer=lambda *_, **__: pytest.fail())
        return weight.value if is_read else layer

    with pytest.raises(ValueError, match="would need far more"):
        configs.check_built_size(build, 1000)
    with keras.StatelessScope():
        pass  # Leaving one makes every variable that this thread has put off.


def test_counting_spends_no_seed_and_allows_variables_made_from_arrays():
    def build():
        keras.layers.Dense(2).build((None, 2))
        return keras.Variable(np.ones(2))

    state = random.getstate()
    configs.check_built_size(build, 10)
    assert random.getstate() == state
