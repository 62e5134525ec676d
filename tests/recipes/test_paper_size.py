import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech import recipes
from keras_intraspeech.recipes import paper_size
from tests import tiny


@pytest.mark.parametrize(
    ("name", "cls"),
    [
        ("prior", "LanguagePrior"),
        pytest.param("vqvae", "VQVAE", marks=pytest.mark.slow),
        pytest.param("listener", "Listener", marks=pytest.mark.slow),
        pytest.param("agent", "Agent", marks=pytest.mark.slow),
    ],
)
def test_a_paper_size_recipe_trains(name, cls, tmp_path, monkeypatch):
    for key, (model, sizes) in paper_size._MODELS.items():
        small = {k: v for k, v in tiny.SIZES[model.__name__].items() if k in sizes}
        small.pop("num_moves", None)
        monkeypatch.setitem(paper_size._MODELS, key, (model, sizes | small))
    counts = "steps prior_steps batch_size unlabeled_batch_size captions unlabeled episodes"
    overrides = dict.fromkeys(counts.split(), 2) | dict(held_out_captions=0)
    recipes.train(f"{name}_paper_size", tmp_path, overrides=overrides, verbose=0)
    assert "2 steps of Adam" in (tmp_path / "README.md").read_text()
    assert getattr(kis, cls).from_preset(tmp_path).backbone.count_params() > 0
    assert (
        tmp_path / "run" / ("prior" if name == "prior" else "training") / "checkpoint.npz"
    ).exists()


def test_a_paper_size_image_transformer_needs_a_trained_vqvae(tmp_path):
    with pytest.raises(ValueError, match="--set vqvae=DIR"):
        recipes.train("image_transformer_paper_size", tmp_path / "out", overrides={"steps": 1})
    assert not (tmp_path / "out").exists()


def test_an_architecture_is_the_one_that_ships(tmp_path):
    recipes.train("prior_paper_size", tmp_path, verbose=0)
    built, shipped = (
        kis.LanguagePrior.from_preset(preset, load_weights=False)
        for preset in (tmp_path, "prior_paper_size")
    )
    assert built.backbone.config == shipped.backbone.config
    assert built.preprocessor.tokenizer.get_config() == shipped.preprocessor.tokenizer.get_config()
    assert built.backbone.config["hidden_dim"] == 256
    assert built.preprocessor.tokenizer.vocabulary_size == 4000


@pytest.mark.slow
def test_the_paper_size_captioner_writes_text_and_has_no_weights():
    with pytest.raises(ValueError, match="no weights"):
        kis.Captioner.from_preset("captioner_paper_size")
    captioner = kis.Captioner.from_preset("captioner_paper_size", load_weights=False)
    assert captioner.backbone.trunk.grid == (18, 24)
    (caption,) = captioner.generate(np.zeros((1, 72, 96, 3), np.uint8), max_length=2)
    assert isinstance(caption, str)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vqvae_paper_size", "image_transformer_paper_size"])
def test_a_paper_size_model_takes_a_training_step(name):
    cls = kis.VQVAE if name.startswith("vqvae") else kis.ImageTransformer
    model = cls.from_preset(name, load_weights=False)
    vqvae = getattr(model.backbone, "vqvae", model.backbone)
    assert (np.prod(vqvae.encoder.grid), vqvae.quantiser.codebook_size) == (432, 512)
    if cls is kis.ImageTransformer:
        config = model.backbone.config
        assert (config["num_layers"], config["hidden_dim"], config["tile"]) == (8, 512, 1)
    before = model.backbone.decoder.get_weights()
    model.compile(keras.optimizers.SGD(0.1))
    history = model.fit(tiny.pictures(1), verbose=0).history
    assert np.isfinite(history["loss"]).all()
    assert tiny.changed(before, model.backbone.decoder.get_weights())
