import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from PIL import Image

import keras_intraspeech as kis
from keras_intraspeech.data.examples import caption_batches
from tests import tiny

PREPROCESSOR = kis.data.Preprocessor(tiny.TOKENIZER, 5, (8, 12))
TEXTS = {"red": ["red", "a red ball"], "green": ["green"], "blue": ["blue", "a blue", "blue ball"]}
PAIRS = sorted((tiny.COLORS[color], text) for color, texts in TEXTS.items() for text in texts)
IMAGES, CAPTIONS = tiny.pictures(4)
slices = tf.data.Dataset.from_tensor_slices


def examples():
    """Images of several sizes, with several captions or none."""
    return [
        {
            "image": np.full((9 + index, 30 - index, 3), tiny.COLORS[color], np.uint8),
            "image/id": index,
            "captions": {"text": TEXTS.get(color, [])},
        }
        for index, color in enumerate(tiny.COLORS)
    ]


def coco():
    spec = {
        "image": tf.TensorSpec((None, None, 3), tf.uint8),
        "image/id": tf.TensorSpec((), tf.int64),
        "captions": {"text": tf.TensorSpec((None,), tf.string)},
    }
    return tf.data.Dataset.from_generator(examples, output_signature=spec)


def pairs_in(batches):
    return [
        (tuple(image[0, 0].tolist()), text)
        for batch in batches
        for image, text in zip(
            batch["images"], tiny.TOKENIZER.decode(batch["captions"]), strict=True
        )
    ]


def as_pair(example):
    return example["image"], example["captions"]["text"]


FORMS = {
    "coco": coco,
    "as_numpy": lambda: tfds.as_numpy(coco()),
    "a list": examples,
    "an image and its captions": lambda: coco().map(as_pair),
    "pairs": lambda: coco().flat_map(
        lambda x: slices(x["captions"]["text"]).map(lambda text: (x["image"], text))
    ),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_an_epoch_shows_each_caption_once_with_its_image(form):
    batches = caption_batches(form(), None, PREPROCESSOR, batch_size=2)
    assert [batch["images"].shape for batch in batches] == [(2, 8, 12, 3)] * 3
    assert sorted(pairs_in(batches)) == PAIRS


def test_the_order_is_shuffled_anew_and_repeatably():
    def epochs():
        batches = caption_batches(coco(), None, PREPROCESSOR, batch_size=6)
        return [pairs_in([batches.batch(step)]) for step in range(2)]

    first, second = epochs()
    assert first != second and epochs() == [first, second]


def test_batches_of_examples_keep_their_size_and_lose_their_padding():
    cropped = coco().map(lambda x: {**x, "image": tf.ensure_shape(x["image"][:9, :9], (9, 9, 3))})
    batches = caption_batches(cropped.padded_batch(3), None, PREPROCESSOR)
    assert len(batches) == 2 and sorted(pairs_in(batches)) == PAIRS


def test_captions_alone_and_images_alone():
    text_only = kis.data.Preprocessor(tiny.TOKENIZER, 5)
    for data, texts in ((coco(), [text for _, text in PAIRS]), (slices(CAPTIONS), CAPTIONS)):
        (batch,) = caption_batches(data, None, text_only, reads=["captions"])
        assert sorted(tiny.TOKENIZER.decode(batch.pop("captions"))) == sorted(texts) and not batch
    (batch,) = caption_batches(slices(IMAGES), None, PREPROCESSOR, reads=["images"])
    assert sorted(map(bytes, batch["images"])) == sorted(map(bytes, IMAGES))


def test_a_tower_sees_each_image_once(tmp_path, monkeypatch):
    from keras_intraspeech.data.towers import Tower, TowerPreprocessor

    seen = []

    def colors(tower, pixels):
        seen.extend(pixels)
        return np.repeat(pixels[:, :1, 0], 1 + tower.grid**2, axis=1).astype(np.float16)

    monkeypatch.setenv("INTRASPEECH_CACHE", str(tmp_path))
    monkeypatch.setattr(Tower, "__call__", colors)
    monkeypatch.setattr(Tower, "dim", 3)
    monkeypatch.setattr(Tower, "pinned", lambda tower: tower)
    preprocessor = TowerPreprocessor(tiny.TOKENIZER, 5, Tower("hf://a/b").get_config(), 3)
    for _ in range(2):
        (batch,) = caption_batches(coco(), None, preprocessor)
        assert (batch["images"].shape[1:], batch["images"].dtype) == preprocessor.image_spec
        assert sorted(pairs_in([{**batch, "images": batch["images"][:, None]}])) == PAIRS
    assert len(seen) == 3


@pytest.mark.parametrize(
    "wrap", [lambda model: model, kis.ContrastiveSpeech], ids=["own", "trainer"]
)
def test_fit_batches_and_validates(wrap):
    captioner = tiny.model("Captioner")
    learner, before = wrap(captioner), captioner.get_weights()
    history = learner.fit(coco(), validation_data=coco(), batch_size=2, epochs=2, verbose=0)
    assert int(learner.optimizer.iterations.numpy()) == 6
    assert tiny.changed(before, captioner.get_weights())
    assert np.isfinite(history.history["val_loss"]).tolist() == [True, True]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (lambda: {"train": coco()}, r"its keys are \['train'\]"),
        (lambda: slices((IMAGES, CAPTIONS)).repeat(), "never ends"),
        (lambda: coco().take(0), "is empty"),
        (lambda: coco().padded_batch(2), "Leave the data set unbatched"),
        (lambda: slices({"image": IMAGES, "label": CAPTIONS}), "got no captions"),
        (lambda: slices((IMAGES, np.arange(4))), "Example 0: a caption must be text"),
        (lambda: slices((IMAGES, [b"a", b"\xe9", b"c", b"d"])), "Example 1: 'utf-8' codec"),
        (lambda: slices((IMAGES / 255, CAPTIONS)), "Example 0: its image must be uint8"),
        (lambda: slices((np.moveaxis(IMAGES, -1, 1), CAPTIONS)), "channels-first"),
        (lambda: slices(CAPTIONS), "needs images and captions"),
        (lambda: slices((IMAGES / 255, CAPTIONS)).batch(4), "must be uint8"),
        (
            lambda: slices(((IMAGES, CAPTIONS), np.moveaxis(IMAGES, -1, 1))).batch(4),
            "channels-first",
        ),
        (lambda: slices((IMAGES, np.arange(4))).batch(4), "must be a string"),
        (lambda: slices({"pixels": IMAGES}).batch(4), "its keys are"),
        (lambda: slices(CAPTIONS).batch(4), "needs images and captions"),
    ],
)
def test_bad_examples_are_named(data, message):
    with pytest.raises(ValueError, match=message):
        caption_batches(data(), None, PREPROCESSOR)


def test_a_stream_s_images_may_be_paths(tmp_path):
    paths = [str(tmp_path / f"{index}.png") for index in range(4)]
    for image, path in zip(IMAGES, paths, strict=True):
        Image.fromarray(image).save(path)
    (batch,) = caption_batches(slices((paths, CAPTIONS)).batch(4), None, PREPROCESSOR).epoch(
        0, 0, None
    )
    np.testing.assert_array_equal(batch["images"], IMAGES)


def test_a_stream_goes_on_from_its_step_and_is_known_by_its_captions():
    def stream(captions, change=lambda data: data):
        return caption_batches(change(slices((IMAGES, captions))).batch(1), None, PREPROCESSOR)

    said = [
        tiny.TOKENIZER.decode(batch["captions"])[0] for batch in stream(CAPTIONS).epoch(0, 7, 3)
    ]
    assert said == [CAPTIONS[3], *CAPTIONS[:2]]
    sums = stream(CAPTIONS).checksums()
    assert sums == stream(CAPTIONS, lambda data: data.shuffle(4)).checksums()
    assert not {*sums} & {*stream(list(tiny.COLORS)).checksums()}
