"""The three recipes of the generative variant at a tiny size."""

import json
from dataclasses import replace

import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech import recipes
from keras_intraspeech.recipes.job import as_stored
from keras_intraspeech.recipes.toyhouse import image_transformer, vqvae
from tests import tiny


def train(name, out, max_minutes=None, **overrides):
    return recipes.train(name, out, overrides=overrides, max_minutes=max_minutes, verbose=0)


@pytest.mark.slow
def test_the_vqvae_and_then_the_image_transformer(tmp_path, monkeypatch):
    monkeypatch.setattr("keras_intraspeech.recipes.toyhouse.image_scoring.KINDS", ["ball"])
    codes = train(
        "vqvae_toyhouse", tmp_path / "codes", frames=4, steps=1, deep_steps=1, scored_frames=4
    )
    assert 0 < json.loads(json.dumps(codes.scores))["psnr"] < 20
    sizes = dict(captions=4, unlabeled=4, rounds=1, steps=1, num_layers=1, hidden_dim=8)
    sizes |= dict(
        close_ups=4, plan_steps=1, renaming_steps=1, whole_steps=1, whole_batch_size=2, batch_size=2
    )
    scored = dict(scored_houses=1, scored_drawings=1)
    result = train(
        "image_transformer_toyhouse", tmp_path / "a", vqvae=codes.preset, **sizes, **scored
    )
    assert result.scores["kind"]["count"] == 10
    inside = kis.ImageTransformer.from_preset(result.preset).as_vqvae()
    assert not tiny.changed(inside.get_weights(), kis.VQVAE.from_preset(codes.preset).get_weights())


def test_a_grown_vqvae_at_first_draws_the_same():
    shallow, images = tiny.model("VQVAE", shapes=True), tiny.pictures(4)[0]
    rng = np.random.default_rng(0)
    shallow.set_weights(
        [w + np.float16(rng.normal(0, 0.1, w.shape)) for w in shallow.get_weights()]
    )
    deep = vqvae._grown(shallow)
    assert deep.count_params() > shallow.count_params()
    np.testing.assert_array_equal(
        *(m.predict(images, verbose=0) for m in (deep, as_stored(shallow)))
    )


def test_the_image_recipes_save_what_they_scored(tmp_path, monkeypatch):
    monkeypatch.setattr(kis.Captioner, "generate", lambda _, images: ["a red ball"] * len(images))
    monkeypatch.setattr("keras_intraspeech.recipes.toyhouse.image_scoring.KINDS", ["ball"])
    codes = train(
        "vqvae_toyhouse", tmp_path / "codes", frames=1, steps=0, deep_steps=0, scored_frames=2
    )
    assert kis.VQVAE.from_preset(codes.preset).backbone.config["outlines"]
    assert f"{codes.scores['psnr']:.1f} dB" in (codes.preset / "README.md").read_text()
    sizes = dict(
        steps=0,
        plan_steps=0,
        renaming_steps=0,
        whole_steps=0,
        num_layers=1,
        hidden_dim=8,
        vqvae=codes.preset,
    )
    result = train(
        "image_transformer_toyhouse", tmp_path / "a", **sizes, scored_houses=1, scored_drawings=1
    )
    assert result.scores["kind"]["count"] == 10


@pytest.mark.slow
def test_an_image_run_of_version_1_goes_on_with_its_own_settings_and_vqvae(tmp_path, monkeypatch):
    monkeypatch.setattr("keras_intraspeech.recipes.toyhouse.image_scoring.KINDS", ["ball"])
    monkeypatch.setattr("keras_intraspeech.recipes.job.STEPS_PER_CHECKPOINT", 1)
    own = dict(captions=4, close_ups=4, unlabeled=4, rounds=1, steps=2, rival_steps=0)
    own |= dict(scored_houses=1, scored_drawings=1, batch_size=2, hidden_dim=8)
    old, out = kis.VQVAE.from_sizes(codebook_size=8), tmp_path / "run"
    old.save_to_preset(tmp_path / "old", "float16")
    then = image_transformer.VERSION_1 | own | dict(vqvae=tmp_path / "old")
    assert not train("image_transformer_toyhouse", out, 0, **then).finished
    record = json.loads((out / "run/settings.json").read_text())
    record = {k: v for k, v in record.items() if k not in ("plans", "num_heads", "reach")}
    record |= dict(format_version=1, vqvae="vqvae_toyhouse")
    (out / "run/settings.json").write_text(json.dumps(record))

    assert train("image_transformer_toyhouse", out, **own).finished
    inside = kis.ImageTransformer.from_preset(out).as_vqvae().get_weights()
    assert not tiny.changed(inside, kis.VQVAE.from_preset(tmp_path / "old").get_weights())


@pytest.mark.slow
def test_plans_reward_a_captioner_with_no_vqvae(tmp_path):
    sizes = dict(captions=4, unlabeled=4, baseline_length=0, drawing_steps=1, steps=2, batch_size=2)
    assert train("captioner_toyhouse_generative", tmp_path, **sizes, scored_frames=4).finished
    assert not (tmp_path / "run/vqvae_toyhouse").exists()
    ours, baseline = map(kis.Captioner.from_preset, [tmp_path, tmp_path / "run/captioner_toyhouse"])
    assert tiny.changed(ours.get_weights(), baseline.get_weights())


def test_a_held_out_name_replaces_a_toys_in_both_its_caption_and_its_plan():
    painter = kis.ImageTransformer.from_preset("image_transformer_toyhouse")
    words = painter.preprocessor.text(["ball", "bed", "drum"])[:, 0].tolist()
    ball, bed, drum = map(painter.backbone.planner.name_token, words)
    coded = dict(
        captions=np.array(["a ball on a bed"] * 99 + ["a narrated drum"]),
        plans=np.array([[ball, bed]] * 100),
    )
    renamed = image_transformer.with_held_out_names(painter, coded, ["drum"], 0)
    pairs = {(text, *plan) for text, plan in zip(*renamed.values(), strict=True)}
    assert pairs == {("a ball on a bed", ball, bed), ("a drum on a bed", drum, bed)}
    assert (coded["plans"] == [ball, bed]).all()


def test_the_image_transformer_hears_of_held_out_toys_only_from_the_narrator():
    class Narrator:
        def sample(self, images, rng):
            return ["a narrated drum on a bed", "a ball"] * (len(images) // 2)

    settings = replace(image_transformer.Settings(), captions=200, close_ups=50, unlabeled=4)
    frames = list(image_transformer.round_frames(Narrator(), settings, 0, 0))
    assert [f.caption for f in frames if {"drum", "teddy"} & {*f.caption.split()}] == [
        "a narrated drum"
    ] * 2
    shown = {thing["kind"] for frame in frames for thing in frame.objects if thing["pixels"]}
    assert len(shown) > 20 and not shown & {"drum", "teddy"}


@pytest.mark.parametrize("drawing", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_the_generative_captioner_starts_from_its_baseline(tmp_path, monkeypatch, drawing):
    """An untrained baseline never ends a caption, so the image transformer has no room for one."""
    for name in ("score_captioner", "score_wording"):
        monkeypatch.setattr(f"keras_intraspeech.recipes.toyhouse.speech.{name}", lambda *_: {})
    sizes = dict(captions=4, unlabeled=4, baseline_length=0, drawing_steps=drawing, steps=0)
    codes = dict(plans="none", vqvae_steps=0, vqvae_frames=1)
    result = train("captioner_toyhouse_generative", tmp_path, **sizes, **codes, scored_frames=4)
    assert result.scores["pair_coverage"] == result.scores["baseline_pair_coverage"]
    ours, baseline = map(kis.Captioner.from_preset, [tmp_path, tmp_path / "run/captioner_toyhouse"])
    assert not tiny.changed(ours.get_weights(), baseline.get_weights())
