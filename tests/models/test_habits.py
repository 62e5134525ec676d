"""The habits of a Keras user, which every model that reads images or text must allow."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keras_intraspeech as kis
from tests import tiny

IMAGES, CAPTIONS = tiny.pictures(10, seed=9)
# Of different lengths and losses, so that counting one twice shows.
CAPTIONS = [caption if i % 3 else caption[2:] for i, caption in enumerate(CAPTIONS)]
BOTH = {"images": IMAGES, "captions": CAPTIONS}
EPISODES = tiny.demonstrations(10)
ON_CAPTIONS = ["Captioner", "Listener", "LanguagePrior", "VQVAE", "ImageTransformer"]
every = pytest.mark.parametrize("name", [*ON_CAPTIONS, "Agent"])
on_captions = pytest.mark.parametrize("name", ON_CAPTIONS)


class Fives(keras.utils.PyDataset):
    def __init__(self, pack):
        super().__init__()
        self.pack = pack

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return self.pack(IMAGES[5 * index : 5 * index + 5], CAPTIONS[5 * index : 5 * index + 5])


def forms():
    slices = tf.data.Dataset.from_tensor_slices
    frame = pd.DataFrame({"image": list(IMAGES), "text": CAPTIONS}, index=range(30, 20, -1))
    return {
        "dict": BOTH,
        "series": {"images": frame.image, "captions": frame.text},
        "tensors": {"images": tf.constant(IMAGES), "captions": tf.constant(CAPTIONS)},
        "tf.data of dicts": slices(BOTH).batch(5),
        "tf.data of pairs": slices((IMAGES, CAPTIONS)).batch(5),
        "tf.data of examples": slices(BOTH),
        "PyDataset of dicts": Fives(lambda x, y: {"images": x, "captions": y}),
        "PyDataset of pairs": Fives(lambda x, y: (x, y)),
    }


def data(name, rows=slice(None)):
    return EPISODES[rows] if name == "Agent" else {k: v[rows] for k, v in BOTH.items()}


def same_weights(first, second):
    for a, b in zip(first, second, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5)


@pytest.fixture(scope="module")
def learners():
    made = {}

    def get(name):
        """Returns an untrained model, whose steps are compiled only once."""
        if name not in made:
            model = tiny.model(name)
            model.compile(keras.optimizers.SGD(0.01))
            made[name] = model, tiny.rewinder(model)
        made[name][1]()
        return made[name][0]

    return get


@every
def test_predicting_and_calling_agree_on_every_form_of_input(name, learners):
    model = learners(name)
    rows = model.predict(BOTH, batch_size=5)
    assert len(rows) == 10 and len(np.unique(rows, axis=0)) > 1
    called = keras.ops.convert_to_numpy(model(BOTH))
    np.testing.assert_allclose(called.astype(float), rows, atol=1 if name == "VQVAE" else 1e-4)
    for form in forms().values():
        found = model.predict(form, batch_size=5).astype(float)
        np.testing.assert_allclose(found, rows, atol=1 if name == "VQVAE" else 1e-4)


@pytest.mark.parametrize(
    ("name", "x", "shape"),
    [
        ("Captioner", IMAGES, (10, 5)),
        ("Captioner", IMAGES[0], (1, 5)),
        ("VQVAE", list(IMAGES), IMAGES.shape),
        ("Listener", IMAGES, (10, 8)),
        ("Listener", {"captions": CAPTIONS}, (10, 8)),
        ("LanguagePrior", CAPTIONS, (10,)),
        ("ImageTransformer", CAPTIONS[:2], (2, 8, 12, 3)),
        ("Agent", [{"image": image, "text": "go red"} for image in IMAGES], (10, 3)),
    ],
)
def test_predict_gives_a_row_for_each_input(name, x, shape, learners):
    assert learners(name).predict(x).shape == shape


def test_one_input_gets_one_result_and_a_data_set_gets_them_all(learners):
    captioner, (images, captions) = tiny.trained("Captioner"), tiny.pictures(10, seed=9)
    assert captioner.generate(images[1]) == captions[1]
    assert captioner.generate(tf.data.Dataset.from_tensor_slices(images).batch(4)) == captions
    for form in forms().values():
        assert captioner.generate(form) == captions
    assert captioner.score(images[1], captions[1]) == pytest.approx(
        captioner.score(images, captions)[1], abs=1e-4
    )
    vqvae = learners("VQVAE")
    assert vqvae.decode(vqvae.encode(images[0])).shape == images[0].shape
    assert learners("LanguagePrior").score("a red ball").shape == ()


@on_captions
def test_every_form_of_data_trains_alike(name, learners):
    ends = []
    for form in forms().values():
        model = learners(name)
        before = model.get_weights()
        model.fit(form, batch_size=5, shuffle=False, verbose=0)
        ends.append(model.get_weights())
        same_weights(ends[-1], ends[0])
    assert tiny.changed(before, ends[0])


@every
def test_each_example_counts_once_at_any_batch_size(name, learners):
    model = learners(name)
    if name == "Listener":
        # A batch holds its negatives, so its loss is the mean of those of its batches.
        parts = [model.evaluate(data(name, slice(i, i + 4)), verbose=0) for i in (0, 4, 8)]
        whole = np.average(parts, weights=(4, 4, 2))
    else:
        whole = model.evaluate(data(name), batch_size=10, verbose=0)
    assert model.evaluate(data(name), batch_size=4, verbose=0) == pytest.approx(whole, rel=1e-4)


@every
def test_validation_split_holds_out_the_last_part(name, learners):
    model, options = learners(name), dict(batch_size=5, verbose=0)
    held_out = model.fit(data(name), validation_split=0.5, **options).history["val_loss"]
    assert held_out == pytest.approx([model.evaluate(data(name, slice(5, None)), **options)], 1e-4)
    after = model.get_weights()
    learners(name).fit(data(name, slice(5)), **options)
    same_weights(after, model.get_weights())


@every
def test_sample_weight_scales_each_example(name, learners):
    model, half = learners(name), np.arange(10) < 5
    first, last, plain = (
        model.evaluate(data(name), batch_size=10, sample_weight=weights, verbose=0)
        for weights in (3 * half, ~half, np.ones(10))
    )
    assert first / 3 + last == pytest.approx(plain, rel=1e-4) and first / 3 != pytest.approx(last)
    before = [weight.numpy() for weight in model.trainable_weights]
    model.fit(data(name), batch_size=5, sample_weight=np.zeros(10), verbose=0)
    assert not tiny.changed(before, [weight.numpy() for weight in model.trainable_weights])
    with pytest.raises(ValueError, match="10 .* but 3 weights"):
        model.fit(data(name), sample_weight=[1, 2, 3])


@every
def test_run_dir_resumes_and_refuses_other_data(name, learners, tmp_path):
    options = dict(batch_size=5, verbose=0)
    whole = learners(name).fit(data(name), epochs=2, **options).history["loss"]
    learners(name).fit(data(name), run_dir=tmp_path, **options)
    resumed = learners(name).fit(data(name), epochs=2, run_dir=tmp_path, **options)
    assert resumed.history["loss"] == pytest.approx(whole, rel=1e-5)
    with pytest.raises(ValueError, match="other data"):
        learners(name).fit(data(name, slice(None, None, -1)), run_dir=tmp_path, **options)


def mixed(augment):
    return kis.data.mix((IMAGES, CAPTIONS), None, 5, augment=augment)


def streamed(captions):
    return tf.data.Dataset.from_tensor_slices((IMAGES, captions)).shuffle(10).batch(5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (lambda y: dict(x=BOTH, batch_size=5, validation_data=(IMAGES, y)), "other validation"),
        (lambda y: dict(x=streamed(y)), "other data"),
        (lambda y: dict(x=streamed(y).repeat(), steps_per_epoch=2), "other data"),
        (
            lambda y: dict(x=mixed(None if y is CAPTIONS else kis.data.jitter)),
            "augment=None, not jitter",
        ),
    ],
)
def test_run_dir_never_passes_an_old_result_for_a_new_one(options, cause, learners, tmp_path):
    def fit(captions):
        return learners("Captioner").fit(**options(captions), run_dir=tmp_path, verbose=0).history

    assert fit(CAPTIONS) == fit(CAPTIONS)
    with pytest.raises(ValueError, match=cause):
        fit(CAPTIONS[::-1])


def test_run_dir_resumes_on_a_stream_that_changes_its_pixels_at_random(learners, tmp_path):
    rng = np.random.default_rng(0)
    stream = Fives(lambda x, y: (x + rng.integers(2, size=x.shape, dtype=np.uint8), y))
    for epochs in (1, 2):
        history = learners("Captioner").fit(stream, epochs=epochs, run_dir=tmp_path, verbose=0)
    assert len(history.history["loss"]) == 2


def test_many_batch_sizes_bring_no_warning_from_tensorflow(learners, caplog):
    for size in (1, 2, 3, 4, 6):
        learners("LanguagePrior").evaluate(CAPTIONS, batch_size=size, verbose=0)
    assert "retracing" not in caplog.text


@every
def test_callbacks_see_the_model_and_can_save_and_stop_it(name, learners, tmp_path):
    model, path = learners(name), tmp_path / "x.keras"
    stop = keras.callbacks.EarlyStopping("loss", min_delta=1e9, patience=1)
    callbacks = [keras.callbacks.ModelCheckpoint(path), stop]
    history = model.fit(data(name), batch_size=5, epochs=9, callbacks=callbacks, verbose=0)
    assert history is model.history and len(history.history["loss"]) == 2
    loaded = keras.saving.load_model(path)
    assert type(loaded) is type(model) and not tiny.changed(
        loaded.get_weights(), model.get_weights()
    )
    assert loaded.optimizer.iterations.numpy() == model.optimizer.iterations.numpy() > 0


@every
def test_what_cannot_be_done_is_refused_in_plain_words(name, learners):
    model = learners(name)
    with pytest.raises(ValueError, match="leave out metrics"):
        model.compile(metrics=["accuracy"])
    with pytest.raises(ValueError, match="leave out loss"):
        model.compile(loss="mse")
    with pytest.raises(ValueError, match="cannot be quantized"):
        model.quantize("int8")
    with pytest.raises(ValueError, match="Use sample_weight"):
        model.fit(data(name), class_weight={0: 1})


@pytest.mark.parametrize("name", ON_CAPTIONS[1:])
def test_unlabeled_images_are_never_ignored(name, learners):
    with pytest.raises(ValueError, match="would ignore the unlabeled"):
        learners(name).fit(kis.data.mix((IMAGES, CAPTIONS), IMAGES))


@pytest.mark.parametrize("name", ["Captioner", "Listener", "LanguagePrior", "ImageTransformer"])
def test_a_caption_that_does_not_fit_is_refused_before_training(name, learners):
    model = learners(name)
    before = model.get_weights()
    with pytest.raises(ValueError, match="too long: it has 6 tokens.* sequence_length=7"):
        model.fit(IMAGES, [*CAPTIONS[:9], "go to a ball to go"], batch_size=5, shuffle=False)
    assert not tiny.changed(before, model.get_weights())


def test_an_order_is_heard_whole_or_refused(learners):
    agent = learners("Agent")
    with pytest.raises(ValueError, match="too long"):
        agent.act([{"image": IMAGES[0], "text": "go to a red ball"}], agent.initial_state(1))


@every
def test_the_summary_shows_the_parts_and_their_sizes(name, learners):
    model, shown = learners(name), []
    model.summary(print_fn=shown.append)
    _, _, *rows, total, _ = shown[0].splitlines()
    assert total == f"Total params: {model.count_params():,}"
    assert {"decoder", "encoder"} & {row.split()[0] for row in rows}
    assert sum(int(row.split()[-1].replace(",", "")) for row in rows) >= model.count_params()


@every
def test_the_parts_load_from_a_preset(name, learners, tmp_path):
    (model := learners(name)).save_to_preset(tmp_path)
    assert not tiny.changed(
        type(model.backbone).from_preset(tmp_path).get_weights(), model.get_weights()
    )
    assert kis.data.Tokenizer.from_preset(tmp_path).proto == model.preprocessor.tokenizer.proto
