import errno
import io
import resource
import tempfile
from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import keras_intraspeech as kis
from keras_intraspeech.experience.frames import frames_showing, stack
from keras_intraspeech.presets.keepsakes import Keepsakes
from keras_intraspeech.workflows import teaching
from keras_intraspeech.worlds.toyhouse import KINDS, ToyhouseEnv, vocabulary
from keras_intraspeech.worlds.toyhouse.strangers import random_toys
from tests import tiny


@pytest.fixture(scope="module")
def pupil():
    keras.utils.set_random_seed(0)
    tokenizer = kis.data.Tokenizer.from_words([*vocabulary(), *KINDS])
    text = dict(sequence_length=8, num_layers=1, hidden_dim=8, num_heads=1, intermediate_dim=8)
    captioner = kis.Captioner.from_tokenizer(
        tokenizer, channels=(8,), strides=(8,), blocks=(0,), **text
    )
    small = dict(text_dim=8, num_heads=1, scene_dim=8, memory_dim=8, sequence_length=16)
    names = tokenizer.encode(KINDS, 2)[:, 0]
    return kis.Agent.from_captioner(captioner, num_moves=9, names=names, **small)


@pytest.fixture(autouse=True)
def few_scenes(monkeypatch):
    monkeypatch.setattr(teaching, "SCENES", 20)


@pytest.fixture
def untrained(monkeypatch):
    """Skips the training, for tests of what happens around it. It lists what was skipped."""
    skipped = []
    for stage in ("learn_to_see", "_learn_to_say"):
        monkeypatch.setattr(teaching, stage, lambda *arguments: skipped.append(arguments))
    return skipped


def lesson(name, seed=0):
    (toy,) = random_toys(np.random.default_rng(seed), 1)
    env = ToyhouseEnv(extra_objects=[replace(toy, name=name)])
    return stack(frames_showing(env, name, range(100)), 4)[0], [f"a red {name}"] * 4


def teach(*arguments, **options):
    return kis.teach(*arguments, steps=1, verbose=0, **options)


@pytest.mark.slow
def test_a_second_lesson_rehearses_the_first(tmp_path):
    first = teach(lesson("zorp"), "agent_toyhouse", tmp_path / "first")
    second = teach(lesson("blicket", 1), first.preset)
    assert (first.words, second.words) == (["zorp"], ["blicket"])
    assert second.agent.names == sorted([*first.agent.names, "blicket"])
    assert 0 < len(first.agent.keepsakes) < len(second.agent.keepsakes)


def test_a_thing_takes_the_colour_that_its_captions_give_it_and_other_toys_keep_theirs(monkeypatch):
    monkeypatch.setattr(teaching, "SCENES", 300)
    (toy,) = random_toys(np.random.default_rng(0), 1)
    parts = tuple(replace(part, color=(230, 100, 140)) for part in toy.parts)
    env = ToyhouseEnv(extra_objects=[replace(toy, name="zorp", parts=parts)])
    frames = stack(frames_showing(env, "zorp", range(200)), 30)[0]
    taught = teach((frames[:10], ["a red zorp"] * 10), "agent_toyhouse").agent

    def colors(agent, name, frames):
        speech, tokens = agent.backbone.speech, agent.backbone.config["modifiers"]
        odds = agent.as_captioner().locate(frames, agent.preprocessor.text([name])[0, :1].tolist())
        seen = speech.trunk(frames).numpy()[
            np.arange(len(frames)), odds.reshape(len(frames), -1).argmax(axis=1)
        ]
        best = np.array(tokens)[speech.modifier_head(seen).numpy()[:, tokens].argmax(axis=1)]
        return np.array(agent.preprocessor.tokenizer.decode(best[:, None]))

    assert np.mean(colors(taught, "zorp", frames[10:]) == "red") >= 0.7
    balls = stack(frames_showing(ToyhouseEnv(), "ball", range(200)), 60)[0]
    before = colors(kis.Agent.from_preset("agent_toyhouse"), "ball", balls)
    assert "pink" in before
    assert np.mean(colors(taught, "ball", balls) == before) >= 0.95


def test_a_second_lesson_is_added_to_the_first_and_never_replaces_it(pupil, untrained, tmp_path):
    first = teach(lesson("zorp"), pupil, tmp_path / "first")
    with pytest.raises(ValueError, match="holds a model.*--preset .*first --out NEW_FOLDER"):
        teach(lesson("blicket", 1), pupil, first.preset)
    second = teach(lesson("blicket", 1), first.preset).agent
    assert second.preprocessor.tokenizer.count("zorp blicket") == 2
    assert 0 < len(first.agent.keepsakes) < len(second.keepsakes)


def test_more_captions_join_a_words_own_and_only_the_latest_are_kept(pupil, untrained, monkeypatch):
    monkeypatch.setattr(teaching, "KEPT_FRAMES", 5)
    first = teach(lesson("zorp"), pupil).agent
    first.backbone.config["names"] += first.preprocessor.text(["zorp"])[0, :1].tolist()
    again = teach((lesson("zorp")[0][:2], ["a blue zorp"] * 2), first)
    kept = Keepsakes.unpack(again.agent.keepsakes)
    assert again.words == kept.words == ["zorp"]
    assert kept.captions == ["a red zorp"] * 3 + ["a blue zorp"] * 2


def test_a_large_noisy_picture_gets_hard_edges_and_flat_faces(pupil, untrained):
    frames = np.full((4, 72, 96, 3), 60, np.uint8)
    frames[:, :, 40:] = 200
    large = frames.repeat(5, axis=1).repeat(5, axis=2)
    large += np.random.default_rng(0).integers(0, 7, large.shape, np.uint8)
    taught = teach((large, ["a red zorp"] * 4), pupil)
    kept = Keepsakes.unpack(taught.agent.keepsakes).frames
    assert np.mean(kept == frames + 3) > 0.9
    np.testing.assert_allclose(kept, frames + 3.0, atol=2)


def test_the_frames_of_a_version_1_lesson_stay_whole(pupil, untrained):
    old, frames = pupil.with_words([]), np.full((400, 72, 96, 3), 7, np.uint8)
    np.savez_compressed(packed := io.BytesIO(), frames=frames)
    old.keepsakes = packed.getvalue()
    kept = Keepsakes.unpack(teach(lesson("zorp"), old).agent.keepsakes)
    np.testing.assert_array_equal(kept.frames[:-4], frames)


def test_progress_rises_to_the_end_and_a_listener_can_stop_the_lesson(pupil, tmp_path):
    def stop(share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        teach(lesson("zorp"), pupil, tmp_path / "out", on_progress=stop)
    assert list(tmp_path.iterdir()) == []
    teach(lesson("zorp"), pupil, on_progress=(shares := []).append)
    assert shares == sorted(shares) and (shares[0], shares[-1]) == (0, 1) and len(shares) > 4


def test_only_speech_learns_from_a_shuffled_table_whose_long_captions_stay_whole(
    pupil, tmp_path, monkeypatch
):
    table = pd.DataFrame({"shade": [10, 20, 30, 40, 50]})
    table["path"] = [tmp_path / f"{shade}.png" for shade in table.shade]
    table["text"] = [f"shade {shade} with nothing but a zorp" for shade in table.shade]
    for path, shade in zip(table.path, table.shade, strict=True):
        Image.new("RGB", (96, 72), (shade,) * 3).save(path)
    table, pairs = table.iloc[[4, 0, 3, 1]], []

    def mix(labeled, *arguments, **options):
        pairs.extend(zip(*labeled, strict=True))
        return kis.data.mix(labeled, *arguments, **options)

    monkeypatch.setattr(teaching, "mix", mix)
    before = pupil.backbone.get_weights()
    taught = teach((table.path, table.text), pupil, tmp_path / "out")
    assert [(image[0, 0, 0], text) for image, text in pairs[-4:]] == list(
        zip(table.shade, table.text, strict=True)
    )
    speech = kis.Agent.from_preset(tmp_path / "out").as_captioner().preprocessor
    assert speech.tokenizer.decode(speech.text(table.text)) == list(table.text)
    assert pupil.as_captioner().preprocessor.sequence_length == 8
    assert taught.agent.names == sorted([*pupil.names, "zorp"])
    assert not tiny.changed(before, pupil.backbone.get_weights())
    old, new = pupil.backbone, taught.agent.backbone
    assert not tiny.changed(old.trunk.get_weights(), new.trunk.get_weights())
    heads = [backbone.speech.naming_head.get_weights()[0] for backbone in (old, new)]
    np.testing.assert_array_equal(heads[0], heads[1][:, :-1])
    assert not tiny.changed(old.memory.get_weights(), new.memory.get_weights())


def test_a_full_disk_is_found_before_training(pupil, untrained, tmp_path):
    frames, limits = lesson("zorp"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OSError, match="Cannot write .*out, which needs 1 MB"):
            teach(frames, pupil, tmp_path / "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert untrained == [] and list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("has_spare", [True, False])
def test_the_result_outlives_a_disk_that_fills(pupil, untrained, tmp_path, monkeypatch, has_spare):
    save = kis.Agent.save_to_preset

    def failing(agent, folder, **options):
        if folder.name == "out" or not has_spare:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(agent, folder, **options)

    monkeypatch.setattr(kis.Agent, "save_to_preset", failing)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(teaching.NotSaved, match="Cannot write .*out: No space left") as caught:
        teach(lesson("zorp"), pupil, tmp_path / "out")
    agent, _, spare = caught.value.taught
    assert agent.preprocessor.tokenizer.count("zorp") == 1
    if has_spare:
        assert str(spare) in str(caught.value)
        assert kis.Agent.from_preset(spare).keepsakes == agent.keepsakes


def test_a_model_that_arrives_during_training_is_not_replaced(
    pupil, untrained, tmp_path, monkeypatch
):
    out = tmp_path / "out"
    monkeypatch.setattr(teaching, "_learn_to_say", lambda *arguments: pupil.save_to_preset(out))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(teaching.NotSaved, match="holds a model.*The taught agent is in"):
        teach(lesson("zorp"), pupil, out)
    assert not kis.Agent.from_preset(out).keepsakes


FRAMES = np.zeros((3, 72, 96, 3), np.uint8)


@pytest.mark.parametrize(
    ("lesson", "steps", "message"),
    [
        (([], ["a zorp"]), 1, "0 images but 1 captions"),
        ((["a.png"] * 50_001, ["a zorp"] * 50_001), 1, "at most 50,000"),
        (([], []), 0, "at least 1"),
        ((FRAMES, ["a zorp", None, "a zorp"]), 1, "Text 1 must be a string"),
        ((FRAMES, ["i see a small drum"] * 3), 1, "No new word is clearly"),
        ((FRAMES, ["a zorp" + " by a ball" * 70] * 3), 1, "'a zorp by.* 213 tokens.* limit is 200"),
    ],
)
def test_a_bad_lesson_is_refused_before_training(pupil, untrained, lesson, steps, message):
    with pytest.raises(ValueError, match=message):
        kis.teach(lesson, pupil, steps=steps)
    assert untrained == []
