import keras
import pandas as pd
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import keras_intraspeech as kis
from keras_intraspeech.evaluation import CaptionMetrics, evaluate_captioner
from tests import tiny

IMAGES, CAPTIONS = tiny.pictures(8, seed=5)
REFERENCES = [[caption.upper() + "."] for caption in CAPTIONS]


def test_early_stopping_sees_each_epochs_own_weights():
    captioner = tiny.model("Captioner")
    captioner.compile(keras.optimizers.Adam(0.02))
    stop = keras.callbacks.EarlyStopping("val_cider", mode="max", patience=2, start_from_epoch=2)
    callbacks = [CaptionMetrics(IMAGES, REFERENCES), stop]
    history = captioner.fit(
        *tiny.pictures(40),
        batch_size=8,
        epochs=50,
        steps_per_epoch=10,
        callbacks=callbacks,
        verbose=0,
    ).history
    figures = evaluate_captioner(captioner, IMAGES, REFERENCES)
    assert {name: history[f"val_{name}"][-1] for name in figures} == figures
    assert history["val_bleu_3"][0] < figures["bleu_3"] == pytest.approx(1)
    assert len(history["loss"]) < 50


@pytest.mark.slow
def test_a_trainer_monitors_and_logs_the_figures(tmp_path):
    captioner = tiny.model("Captioner")
    trainer = kis.ContrastiveSpeech(
        captioner, estimator="reinforce", prior=tiny.model("LanguagePrior")
    )
    trainer.compile(keras.optimizers.Adam(0.02))
    history = trainer.fit(
        kis.data.mix(tiny.pictures(40), batch_size=8),
        epochs=4,
        callbacks=[CaptionMetrics(IMAGES, REFERENCES)],
        monitor="val_rouge_l",
        patience=3,
        run_dir=tmp_path,
        verbose=0,
    ).history
    best = evaluate_captioner(captioner, IMAGES, REFERENCES)["rouge_l"]
    assert best == max(history["val_rouge_l"]) > min(history["val_rouge_l"])
    assert "val_cider" in EventAccumulator(str(tmp_path / "logs")).Reload().Tags()["tensors"]


def test_mistakes_are_refused_before_training():
    with pytest.raises(ValueError, match="must be a list of strings"):
        CaptionMetrics(IMAGES, CAPTIONS)
    callback = CaptionMetrics(IMAGES, REFERENCES)
    callback.set_model(tiny.model("LanguagePrior"))
    with pytest.raises(ValueError, match="LanguagePrior is no captioner"):
        callback.on_train_begin()


def test_a_shuffled_frame_is_read_by_position(tmp_path):
    captioner, paths = tiny.model("Captioner"), [str(tmp_path / f"{i}.png") for i in range(8)]
    for path, image in zip(paths, IMAGES, strict=True):
        Image.fromarray(image).save(path)
    frame = pd.DataFrame({"path": paths, "right": [[t] for t in captioner.generate(paths)]})
    frame = frame.iloc[[6, 2, 7, 0, 3]]
    expected = evaluate_captioner(captioner, list(frame.path), list(frame.right))
    assert evaluate_captioner(captioner, frame.path, frame.right) == expected
    callback, logs = CaptionMetrics(frame.path, frame.right), {}
    callback.set_model(kis.ContrastiveSpeech(captioner))
    callback.on_train_begin()
    callback.on_epoch_end(0, logs)
    assert logs["val_rouge_l"] == expected["rouge_l"] > 0
