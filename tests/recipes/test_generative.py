"""The three recipes of the generative variant at a tiny size, and its paper-size presets."""

import json
from dataclasses import replace

import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech import recipes
from keras_intraspeech.recipes.toyhouse import image_transformer
from tests import tiny


def train(name, out, max_minutes=None, **overrides):
    return recipes.train(name, out, overrides=overrides, max_minutes=max_minutes, verbose=0)


def test_the_vqvae_and_then_the_image_transformer(tmp_path, monkeypatch):
    monkeypatch.setattr("keras_intraspeech.recipes.toyhouse.image_scoring.KINDS", ["ball"])
    codes = train("vqvae_toyhouse", tmp_path / "codes", frames=4, steps=1, scored_frames=4)
    assert 0 < json.loads(json.dumps(codes.scores))["psnr"] < 20
    sizes = dict(captions=4, unlabeled=4, rounds=1, steps=1, num_layers=1, hidden_dim=8)
    sizes |= dict(close_ups=4, rival_rounds=1, rival_steps=1, batch_size=2)
    scored = dict(scored_houses=1, scored_drawings=1)
    result = train(
        "image_transformer_toyhouse", tmp_path / "a", vqvae=codes.preset, **sizes, **scored
    )
    assert result.scores["kind"]["count"] == 10
    inside = kis.ImageTransformer.from_preset(result.preset).as_vqvae()
    assert not tiny.changed(inside.get_weights(), kis.VQVAE.from_preset(codes.preset).get_weights())


def test_the_image_transformer_hears_of_held_out_toys_only_from_the_narrator():
    class Narrator:
        def sample(self, images, rng):
            return ["a narrated drum", "a ball"] * (len(images) // 2)

    settings = replace(image_transformer.Settings(), captions=200, close_ups=50, unlabeled=4)
    frames = list(image_transformer.round_frames(Narrator(), settings, 0, 0))
    assert [f.caption for f in frames if {"drum", "teddy"} & {*f.caption.split()}] == [
        "a narrated drum"
    ] * 2
    shown = {thing["kind"] for frame in frames for thing in frame.objects if thing["pixels"]}
    assert len(shown) > 20 and not shown & {"drum", "teddy"}


def test_the_generative_captioner_starts_from_its_baseline(tmp_path):
    sizes = dict(captions=4, unlabeled=4, baseline_length=0, drawing_steps=0, steps=0)
    codes = dict(vqvae_steps=0, vqvae_frames=1)
    result = train("captioner_toyhouse_generative", tmp_path, **sizes, **codes, scored_frames=4)
    assert result.scores["pair_coverage"] == result.scores["baseline_pair_coverage"]
    ours, baseline = map(kis.Captioner.from_preset, [tmp_path, tmp_path / "run/captioner_toyhouse"])
    assert not tiny.changed(ours.get_weights(), baseline.get_weights())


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
