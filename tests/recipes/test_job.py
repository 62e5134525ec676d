import json
import shutil
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech import recipes
from keras_intraspeech.distribution.spread import Spread
from keras_intraspeech.recipes.job import Job, Paused
from keras_intraspeech.recipes.settings import a_preset
from keras_intraspeech.training import choose_speed
from tests import tiny


@dataclass(frozen=True)
class Settings:
    start_from: str = a_preset()


def job(out, start_from="", seed=0, **options):
    return Job("trial", out, seed, Settings(str(start_from)), None, 2, **options)


def model(seed):
    return tiny.model("LanguagePrior", seed)


def begin(own):
    own.begin(model(0))
    return {}


def pause(own):
    begin(own)
    raise Paused


def finish(own):
    own.begin(trained := model(own.seed))
    own.save(trained, "A trial.", {})
    return {"seed": own.seed}


def unreachable(own):
    pytest.fail("The recipe ran.")


def test_the_seed_decides_the_first_weights(tmp_path):
    def first_weights(seed):
        job(tmp_path, seed=seed)
        return kis.LanguagePrior.from_tokenizer(tiny.TOKENIZER).get_weights()

    first, again, other = map(first_weights, (0, 0, 1))
    assert not tiny.changed(first, again) and tiny.changed(first, other)


def files(folder):
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.rglob("*") if p.is_file()}


def holds(folder, seed):
    pairs = zip(
        kis.LanguagePrior.from_preset(folder).get_weights(), model(seed).get_weights(), strict=True
    )
    return all(np.allclose(a, b, atol=1e-3) for a, b in pairs)


def as_version_1(out):
    for name in ("result.json", "cost.json"):
        (out / "run" / name).unlink()
    path = out / "run/settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 1}))


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_finished_run_returns_its_result_and_touches_nothing(tmp_path, capsys, is_replaced):
    first = job(tmp_path).run(finish)
    if is_replaced:
        model(7).save_to_preset(tmp_path)
    (tmp_path / "README.md").write_text("My notes")
    before = files(tmp_path)
    assert job(tmp_path).run(unreachable) == first and files(tmp_path) == before
    assert ("not of the model" in capsys.readouterr().err) == is_replaced
    with pytest.warns(UserWarning, match="gets a new card"):
        assert job(tmp_path, overwrite=True).run(finish) == first
    assert holds(tmp_path, 0)


@pytest.mark.parametrize("version", [1, 2])
def test_a_paused_run_replaces_its_own_model_and_no_other(tmp_path, version):
    for name in "ab":
        assert not job(tmp_path / name).run(pause).finished
        if version == 1:
            as_version_1(tmp_path / name)
    assert job(tmp_path / "a").run(finish).finished
    model(7).save_to_preset(out := tmp_path / "b")
    with suppress(ValueError):
        job(out).run(pause)
    with pytest.raises(ValueError, match="did not save.*--overwrite"):
        job(out).run(finish if version == 1 else unreachable)
    assert holds(out, 7)
    assert job(out, overwrite=True).run(finish).finished and holds(out, 0)


def test_a_finished_run_of_version_1_keeps_its_card(tmp_path):
    first = job(tmp_path).run(finish)
    as_version_1(tmp_path)
    card = files(tmp_path)[tmp_path / "README.md"]
    assert job(tmp_path).run(finish) == job(tmp_path).run(unreachable) == first
    assert files(tmp_path)[tmp_path / "README.md"] == card


def test_a_companion_that_comes_out_differently_is_left_as_it_was(tmp_path):
    def build(own, seed, summary="A companion."):
        begin(own)
        own.save(model(seed), summary, {}, "companion")
        return finish(own)

    job(tmp_path).run(lambda own: build(own, 1))
    as_version_1(tmp_path)
    with pytest.raises(ValueError, match="companion, which holds a trained preset"):
        job(tmp_path).run(lambda own: build(own, 2, "Another kind."))
    assert job(tmp_path).run(lambda own: build(own, 2)).finished
    assert holds(tmp_path / "run/companion", 1)


def test_overwrite_discards_another_run_and_keeps_its_model_until_the_end(tmp_path):
    job(tmp_path).run(finish)
    (tmp_path / "run/stage").mkdir()
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="seed=0, not 1.*--overwrite"):
        job(tmp_path, seed=1)
    job(tmp_path, seed=1, overwrite=True).run(pause)
    assert holds(tmp_path, 0) and not (tmp_path / "run/stage").exists()
    assert job(tmp_path, seed=1, overwrite=True).run(finish).scores == {"seed": 1}
    assert holds(tmp_path, 1) and (tmp_path / "notes.txt").exists()


def test_overwrite_does_not_discard_what_the_run_starts_from(tmp_path):
    job(tmp_path).run(finish)
    model(7).save_to_preset(tmp_path / "run/start")
    with pytest.raises(ValueError, match="The run needs"):
        job(tmp_path, tmp_path / "run/start", overwrite=True)


@pytest.mark.parametrize(
    "content", ["", '{"a', "7", "[7]", '{"seconds": "", "format_version": ""}']
)
def test_a_damaged_file_is_named_or_made_again(tmp_path, content):
    job(tmp_path / "whole").run(pause)
    for name in ("settings.json", "hardware.json", "cost.json", "result.json"):
        out = shutil.copytree(tmp_path / "whole", tmp_path / name[:4])
        (out / "run" / name).write_text(content)
        is_redone = name == "result.json"
        with nullcontext() if is_redone else pytest.raises(ValueError, match=f"{name} is damaged"):
            assert job(out).run(finish).finished


@pytest.mark.parametrize("build", [pause, finish])
def test_changed_weights_are_named_and_kept(tmp_path, build):
    job(tmp_path).run(build)
    (tmp_path / "model.weights.h5").write_bytes(b"\0")
    with pytest.raises(ValueError, match=r"model\.weights\.h5.*--overwrite"):
        job(tmp_path).run(unreachable)
    assert job(tmp_path, overwrite=True).run(finish).finished and holds(tmp_path, 0)


def test_checkpoints_without_their_settings_are_not_resumed(tmp_path):
    job(tmp_path).run(begin)
    (tmp_path / "run/stage").mkdir()
    (tmp_path / "run/settings.json").rename(tmp_path / "run/stage/checkpoint.npz")
    with pytest.raises(ValueError, match="no settings.json"):
        job(tmp_path)


def test_the_card_counts_the_time_before_a_pause(tmp_path):
    job(tmp_path).run(pause)
    (tmp_path / "run/cost.json").write_text('{"seconds": 36000}')
    job(tmp_path).run(pause)
    job(tmp_path).run(finish)
    assert "It took 10.0 hours" in (tmp_path / "README.md").read_text()


def test_a_preset_in_the_working_folder_is_known_by_its_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model(0).save_to_preset("base")
    job(tmp_path / "out", "base").run(finish)
    model(1).save_to_preset("base")
    with pytest.raises(ValueError, match="the folder of start_from"):
        job(tmp_path / "out", "base")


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
