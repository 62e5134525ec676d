import json
import shutil
import uuid

import h5py
import keras
import numpy as np
import pytest
from safetensors.numpy import save

import keras_intraspeech as kis
from keras_intraspeech.data.towers import Tower, TowerPreprocessor, _pooling
from tests import tiny
from tests.hub import READER

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)


def test_cells_are_means_by_area_and_a_class_token_stands_for_the_whole():
    patches = np.arange(9.0)
    expected = [4, 4 / 3, 8 / 3, 16 / 3, 20 / 3]
    np.testing.assert_allclose(_pooling(9, 2) @ patches, expected, rtol=1e-6)
    with_token = _pooling(10, 2) @ np.r_[-1, patches]
    np.testing.assert_allclose(with_token, [-1, *expected[1:]], rtol=1e-6)


def test_a_tower_must_be_on_the_hub():
    with pytest.raises(ValueError, match="hf://owner/repo"):
        Tower("/some/folder")


def test_the_tower_sees_each_content_once(hub_tower, monkeypatch):
    preprocessor = TowerPreprocessor(tiny.TOKENIZER, 5, hub_tower.get_config(), hub_tower.dim)
    expected, seen, run = hub_tower(PIXELS), [], Tower.__call__
    monkeypatch.setattr(Tower, "__call__", lambda self, x: seen.append(len(x)) or run(self, x))
    for _ in range(2):
        np.testing.assert_array_equal(preprocessor.images(preprocessor.cached(PIXELS)), expected)
    assert seen == [2]
    preprocessor.feature_dim = 3
    with pytest.raises(ValueError, match="gives 64 features, not 3"):
        preprocessor.images(PIXELS)


@pytest.mark.slow
def test_the_papers_trainer_runs_on_a_tower_that_sees_each_image_once(hub_tower, monkeypatch):
    captioner = kis.Captioner.from_tokenizer(tiny.TOKENIZER, hub_tower, **tiny.TEXT)
    seen, run = [], Tower.__call__
    monkeypatch.setattr(Tower, "__call__", lambda self, x: seen.append(len(x)) or run(self, x))
    monkeypatch.setattr("keras_intraspeech.training.speech.latent.WARM_UP_STEPS", 2)
    images, captions = tiny.pictures(12)
    before = captioner.score(captioner.preprocessor.cached(images[:8]), captions[:8]).mean()
    batches = kis.data.mix((images[:8], captions[:8]), images[8:], 4)
    history = kis.ContrastiveSpeech(captioner).fit(batches, steps_per_epoch=40, verbose=0)
    assert sum(seen) <= 12
    assert "reward" in history.history
    assert captioner.score(images[:8], captions[:8]).mean() > before + 3


def served(hub, files, **settings):
    hub.add(name := f"lab/tower-{uuid.uuid4().hex[:8]}", files, **settings)
    return Tower(f"hf://models/{name}", side=32, grid=2)


@pytest.fixture
def files(tower_files, tmp_path):
    return shutil.copytree(tower_files, tmp_path / "tower")


def test_a_private_tower_gets_the_presets_token_which_is_not_saved(
    hub, hub_tower, tower_files, tmp_path
):
    captioner = kis.Captioner.from_tokenizer(tiny.TOKENIZER, hub_tower, **tiny.TEXT)
    captioner.preprocessor.tower = served(hub, tower_files, private=True)
    captioner.save_to_preset(tmp_path)
    with pytest.raises(FileNotFoundError, match="needs a token"):
        kis.Captioner.from_preset(tmp_path).embed(PIXELS)
    captioner = kis.Captioner.from_preset(tmp_path, token=READER)
    assert captioner.embed(PIXELS).shape == (2, 64)
    assert READER not in json.dumps(captioner.get_config())


def test_a_keras_tower_in_shards_gives_the_same_features(hub, hub_tower, files):
    (files / "model.weights.h5").unlink()
    backbone = hub_tower.network().backbone
    backbone.save_weights(files / "model.weights.json", max_shard_size=2e-4)
    assert len(list(files.glob("*.h5"))) > 1
    np.testing.assert_array_equal(served(hub, files)(PIXELS), hub_tower(PIXELS))


def vit(**changes):
    """A Transformers ViT with no layers, in two shards."""
    config = dict(model_type="vit", image_size=32, patch_size=16, num_channels=3, hidden_size=4)
    config |= dict(num_hidden_layers=0, num_attention_heads=1, intermediate_size=4, qkv_bias=True)
    config |= dict(hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0, layer_norm_eps=1e-6)
    ones = np.ones(4, np.float32)
    shards = {
        "model-00001-of-00002.safetensors": {
            "vit.embeddings.patch_embeddings.projection.weight": np.zeros((4, 3, 16, 16), "f4"),
            "vit.embeddings.patch_embeddings.projection.bias": 0 * ones,
            "vit.embeddings.cls_token": np.zeros((1, 1, 4), "f4"),
            "vit.embeddings.position_embeddings": np.zeros((1, 5, 4), "f4"),
        },
        "model-00002-of-00002.safetensors": {
            "vit.layernorm.weight": ones,
            "vit.layernorm.bias": 3 * ones,
        },
    }
    documents = {
        "config.json": config | changes,
        "preprocessor_config.json": dict(image_mean=[0.5] * 3, image_std=[0.5] * 3),
        "model.safetensors.index.json": {
            "weight_map": {key: name for name, shard in shards.items() for key in shard}
        },
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    return files | {name: save(shard) for name, shard in shards.items()}


def test_a_transformers_tower_in_shards_loads(hub):
    np.testing.assert_array_equal(served(hub, vit())(PIXELS), np.full((2, 5, 4), 3))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (vit(hidden_size=60_000, intermediate_size=60_000, num_hidden_layers=2), "need far more"),
        (vit(num_hidden_layers=50_000), "at most 1,000 layers"),
        (vit() | {"model-00002-of-00002.safetensors": bytes(100)}, "header"),
    ],
    ids=["wide", "deep", "zeros"],
)
def test_a_tower_must_fit_its_files(hub, files, message):
    with pytest.raises(ValueError, match=message):
        served(hub, files).network()


@pytest.mark.parametrize("is_nested", [True, False])
@pytest.mark.parametrize(
    "kind", ["a function", "a layer that loads files", "a class of the user's"]
)
def test_a_towers_config_runs_no_code(hub, files, kind, is_nested):
    @keras.saving.register_keras_serializable(package="tower_tests")
    class Bystander(keras.Layer):
        def __init__(self, **options):
            pytest.fail("A tower built a class of its own choice.")

    entry = {
        "a function": dict(class_name="__lambda__", config={"value": "never decoded"}),
        "a layer that loads files": dict(module="keras.layers", class_name="TFSMLayer", config={}),
        "a class of the user's": dict(
            class_name="Bystander", registered_name="tower_tests>Bystander", config={}
        ),
    }[kind]
    config = json.loads((files / "config.json").read_bytes())
    if is_nested:
        config["config"]["name"] = entry
    else:
        config = {
            "registered_name": config["registered_name"] if kind == "a function" else None
        } | entry
    (files / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match="could run code"):
        served(hub, files).network()


def test_a_towers_weights_come_from_no_other_file(hub, files, tower_files):
    with h5py.File(files / "model.weights.h5", "r+") as file:
        file["more"] = h5py.ExternalLink(str(tower_files / "model.weights.h5"), "/")
    with pytest.raises(ValueError, match="is a link"):
        served(hub, files).network()
