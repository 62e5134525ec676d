import shutil
from dataclasses import dataclass

import pytest

import keras_intraspeech as kis
from keras_intraspeech import recipes
from keras_intraspeech.distribution.spread import Spread
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.training import choose_speed
from tests import tiny


@dataclass(frozen=True)
class Settings:
    start_from: str = ""


def job(out, start_from="", **options):
    return Job("trial", out, 0, Settings(str(start_from)), None, 2, **options)


def begin(own):
    own.begin(tiny.model("Captioner"))
    return {}


def test_a_second_job_in_the_same_folder_is_refused(tmp_path):
    def build(own):
        begin(own)
        with pytest.raises(ValueError, match="Another run is working in"):
            job(tmp_path).run(begin)
        return {"refused": True}

    assert job(tmp_path).run(build).scores == {"refused": True}
    assert job(tmp_path).run(begin).finished


def test_a_job_resumes_after_moving_with_the_preset_that_it_started_from(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    for seed in (0, 1):
        tiny.model("LanguagePrior", seed).save_to_preset(old / str(seed))
    job(old / "out", old / "0").run(begin)
    shutil.move(old, new)
    assert job(new / "out", new / "0").run(begin).finished
    with pytest.raises(ValueError, match="holds a run with start_from"):
        job(new / "out", new / "1")


def test_a_job_says_how_it_computes(tmp_path, capsys):
    def build(own):
        begin(own)
        trainer = kis.training.NamingTrainer(tiny.model("Captioner", dtype=own.speed.dtype))
        own.fit("naming", trainer, tiny.pictures(4), 1, 0.01, 0)
        return {"xla": trainer.jit_compile}

    result = job(tmp_path, speed=choose_speed("bfloat16", True)).run(build)
    assert result.scores == {"xla": True} and "with bfloat16" in result.hardware
    assert "bfloat16, XLA on)" in capsys.readouterr().out
    assert job(tmp_path, speed=choose_speed("float32")).run(build).hardware == result.hardware


def test_a_batch_that_does_not_split_is_refused_before_the_folder_is_claimed(tmp_path, monkeypatch):
    monkeypatch.setattr("keras_intraspeech.recipes.job.active_spread", lambda: Spread(2))
    with pytest.raises(ValueError, match="7 .the setting batch_size"):
        recipes.train("program_agent_gridcraft", tmp_path / "out", overrides={"batch_size": 7})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "cls"),
    [("listener", "Listener"), ("vqvae", "VQVAE"), ("agent", "Agent")],
)
def test_a_paper_size_recipe_trains(name, cls, tmp_path, monkeypatch):
    from keras_intraspeech.recipes import paper_size

    for key, (model, sizes) in paper_size._MODELS.items():
        small = {k: v for k, v in tiny.SIZES[model.__name__].items() if k in sizes}
        small.pop("num_moves", None)
        monkeypatch.setitem(paper_size._MODELS, key, (model, sizes | small))
    counts = "steps prior_steps batch_size unlabeled_batch_size captions unlabeled episodes"
    overrides = dict.fromkeys(counts.split(), 2) | dict(held_out_captions=0)
    recipes.train(f"{name}_paper_size", tmp_path, overrides=overrides, verbose=0)
    assert "2 steps of Adam" in (tmp_path / "README.md").read_text()
    assert getattr(kis, cls).from_preset(tmp_path).backbone.count_params() > 0
    assert (tmp_path / "run" / "training" / "checkpoint.npz").exists()


def test_a_paper_size_image_transformer_needs_a_trained_vqvae(tmp_path):
    with pytest.raises(ValueError, match="--set vqvae=DIR"):
        recipes.train("image_transformer_paper_size", tmp_path / "out", overrides={"steps": 1})
    assert not (tmp_path / "out").exists()
