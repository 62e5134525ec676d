"""What version 0.1.0 stored, on TensorFlow. These files are never replaced."""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
from PIL import Image

import keras_intraspeech as kis
import keras_intraspeech.models
from keras_intraspeech.recipes.captioning import caption_files
from tests import tiny

STORED = Path(__file__).with_name("format_1")
on_tensorflow = pytest.mark.skipif(
    keras.backend.backend() != "tensorflow", reason="each backend draws its own noise"
)


@pytest.fixture(scope="module")
def expected():
    first, more = (STORED / name for name in ("expected.json", "more_expected.json"))
    return json.loads(first.read_text()) | json.loads(more.read_text())


@pytest.fixture(scope="module")
def captioner():
    return kis.Captioner.from_preset(STORED / "preset")


def test_a_preset_opens_and_says_the_same(captioner, expected):
    images, captions = tiny.pictures(4)
    assert captioner.generate(images) == captions
    np.testing.assert_allclose(captioner.score(images, captions), expected["scores"], atol=1e-4)


def test_an_image_transformer_opens_and_scores_and_draws_the_same():
    painter = kis.ImageTransformer.from_preset(STORED / "painter")
    assert painter.origin.fingerprint.startswith("def4e285a4a95f60")
    images = np.random.default_rng(0).integers(0, 256, (2, 8, 12, 3), np.uint8)
    scores = painter.score(images, ["a red ball", ""])
    np.testing.assert_allclose(scores, [-45.7173, -57.7294], atol=1e-3)
    drawn = painter.generate(["a red ball"], seed=1, temperature=0.9, guidance=2)
    assert int(drawn.sum()) == pytest.approx(36930, abs=3)


def test_a_checkpoint_resumes_to_the_same_end(expected, tmp_path):
    captioner = kis.Captioner.from_preset(STORED / "preset", load_weights=False)
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    trainer = kis.training.SentenceTrainer(captioner)
    history = trainer.fit(*tiny.pictures(16), batch_size=8, epochs=3, run_dir=run, verbose=0)
    np.testing.assert_allclose(history.history["loss"], expected["losses"], rtol=1e-3)


def first_scores(captioner):
    return captioner.score(*tiny.pictures(16))[:4]


def test_a_keras_file_opens_with_its_optimiser(expected):
    captioner, stored = keras.saving.load_model(STORED / "captioner.keras"), expected["keras"]
    np.testing.assert_allclose(first_scores(captioner), stored["scores"], atol=1e-4)
    sizes = [np.abs(variable.numpy()).sum() for variable in captioner.optimizer.variables]
    np.testing.assert_allclose(sizes, stored["optimizer"], rtol=1e-4)
    captioner.fit(*tiny.pictures(16), batch_size=8, epochs=1, verbose=0)
    assert captioner.optimizer.iterations.numpy() == 4


def resume_speech(folder, epochs, **words):
    """Repeats the program that left `speech_run` after one epoch. Returns losses and scores."""
    tokenizer = kis.data.Tokenizer.from_words("a red green blue white ball".split(), **words)
    text = dict(sequence_length=5, num_layers=1, hidden_dim=16, intermediate_dim=16)
    vision = dict(image_size=(8, 12), channels=(8,), strides=(4,), blocks=(0,))
    captioner = kis.Captioner.from_tokenizer(tokenizer, **text, **vision)
    trainer = kis.ContrastiveSpeech(captioner)
    trainer.compile()
    data = kis.data.mix(tiny.pictures(16), tiny.pictures(16, seed=1)[0], batch_size=8)
    run = shutil.copytree(STORED / "speech_run", folder / "run")
    history = trainer.fit(data, epochs=epochs, run_dir=run, verbose=0)
    return history.history["loss"], first_scores(captioner)


def test_a_speech_checkpoint_opens_under_the_present_defaults(expected, tmp_path):
    losses, scores = resume_speech(tmp_path, epochs=1)
    assert losses == expected["speech"]["losses"][:1]
    np.testing.assert_allclose(scores, expected["speech"]["first_scores"], atol=1e-3)


@on_tensorflow
def test_a_speech_checkpoint_resumes_to_the_same_end_with_its_stop_words(expected, tmp_path):
    losses, scores = resume_speech(tmp_path, 2, stop_words="a red green blue white".split())
    np.testing.assert_allclose(losses, expected["speech"]["losses"], rtol=1e-3)
    np.testing.assert_allclose(scores, expected["speech"]["last_scores"], atol=1e-2)


def test_a_paused_recipe_holds_its_model_and_its_settings(expected, tmp_path):
    out = shutil.copytree(STORED / "recipe", tmp_path / "out")
    assert kis.VQVAE.from_preset(out).backbone.config["codebook_size"] == 8
    with pytest.raises(ValueError, match="scored_frames=4, not 5"):
        changed = expected["recipe"]["overrides"] | {"scored_frames": 5}
        kis.recipes.train("vqvae_toyhouse", out, overrides=changed)


@pytest.mark.slow
@on_tensorflow
def test_a_paused_recipe_resumes_to_the_same_end(expected, tmp_path, capsys):
    out, stored = shutil.copytree(STORED / "recipe", tmp_path / "out"), expected["recipe"]
    result = kis.recipes.train("vqvae_toyhouse", out, overrides=stored["overrides"], verbose=2)
    printed = capsys.readouterr().out
    assert "Epoch 2/2" in printed and "Epoch 1/2" not in printed
    assert result.finished
    assert result.scores["psnr"] == pytest.approx(stored["psnr"], abs=0.1)


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_study_takes_up_its_results_and_trains_nothing(is_merged, tmp_path):
    path, study = STORED / "babyai.json", kis.studies.find_study("babyai")
    if not is_merged:
        shutil.copy(path, tmp_path)
    progress = kis.studies.run_study(study, tmp_path, merge=[path] * is_merged, max_minutes=0)
    stored = json.loads(path.read_text())
    assert progress.remaining == []
    for key in ("complete", "arms", "runs"):
        assert progress.results[key] == stored[key]


@pytest.mark.parametrize("name", ["said.csv", "said.jsonl", "said.json"])
def test_a_file_of_captions_grows_and_keeps_its_corrections(
    name, captioner, expected, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    # A picture's noise depends on how many are drawn, and the stored rows are of these.
    for index, image in enumerate(tiny.pictures(16)[0][:3]):
        Image.fromarray(image).save(f"photos/{index}.png")
    Path(name).write_bytes((STORED / name).read_bytes().replace(b"a green ball", b"a lime"))

    rows = list(caption_files(captioner, "photos", out=name, warn=pytest.fail))
    assert expected["rows"][0].items() <= rows[0].items()
    assert [(row.image, row.text) for row in kis.data.read_captions(name)] == [
        ("photos/0.png", "a red ball"),
        ("photos/1.png", "a lime"),
        ("photos/2.png", "a blue ball"),
    ]
