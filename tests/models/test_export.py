import json
import subprocess
import sys

import keras
import numpy as np
import pytest
from huggingface_hub import ModelCard
from PIL import Image

import keras_intraspeech as kis
from keras_intraspeech.data import Tokenizer
from keras_intraspeech.models.export import check_export, export_captioner, resized, spelled
from keras_intraspeech.presets import model_card
from keras_intraspeech.tokens import END
from tests import tiny

IS_TENSORFLOW = keras.backend.backend() == "tensorflow"
on_tensorflow = pytest.mark.skipif(not IS_TENSORFLOW, reason="an export needs TensorFlow")

# A module that is None cannot be imported.
STANDALONE = """
import json, sys
absent = "keras_intraspeech keras_hub keras_nlp tensorflow_text sentencepiece PIL"
sys.modules.update(dict.fromkeys(absent.split()))
import numpy as np, tensorflow as tf
batches, said = list(np.load(sys.argv[1]).values()), []
for folder in sys.argv[2:]:
    model = tf.saved_model.load(folder)
    said.append([[text.decode() for text in model.serve(x).numpy()] for x in batches])
    named = model.signatures["serving_default"](images=tf.constant(batches[0]))["captions"]
    assert [text.decode() for text in named.numpy()] == said[-1][0]
print(json.dumps(said))
"""
CAPTIONS = ["é ball", "a 猫", "go ñ", "a white ball"]


def learned(captioner):
    images, _ = tiny.pictures(16)
    captioner.compile(keras.optimizers.Adam(0.01))
    captioner.fit(images, CAPTIONS * 4, batch_size=16, steps_per_epoch=120, verbose=0)
    return captioner


@on_tensorflow
@pytest.mark.parametrize(
    "samplers", [["greedy"], pytest.param(["beam", "random"], marks=pytest.mark.slow)], ids=str
)
def test_it_captions_as_generate_does_without_this_package(hub_tower, tmp_path, samplers):
    rng, (images, _) = np.random.default_rng(0), tiny.pictures(8, seed=3)
    noise = rng.integers(0, 256, (5, 6, 5, 3), np.uint8)
    batches = [images[:4], images.repeat(9, 1).repeat(5, 2), noise, images[:1], images[:0]]
    np.savez(tmp_path / "images.npz", *batches)

    sizes = tiny.TEXT | dict(sequence_length=7)
    cases = {
        "beam": lambda: learned(tiny.model("Captioner", sequence_length=7)),
        "greedy": lambda: learned(kis.Captioner.from_tokenizer(tiny.TOKENIZER, hub_tower, **sizes)),
        "random": lambda: tiny.model("Captioner"),
    }
    expected = []
    for sampler in samplers:
        captioner = cases[sampler]()
        captioner.compile(sampler=sampler)
        export_captioner(captioner, tmp_path / sampler)
        if sampler == "random":
            expected.append([[captioner.generate([x])[0] for x in batch] for batch in batches])
        else:
            expected.append([captioner.generate(batch) for batch in batches])
    assert expected[0][0] == CAPTIONS
    card = (tmp_path / samplers[0] / "README.md").read_text()
    assert (hub_tower.address in card) == (samplers == ["greedy"])

    command = [sys.executable, "-c", STANDALONE, "images.npz", *samplers]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == expected


@on_tensorflow
def test_it_carries_the_terms_and_replaces_only_itself(tmp_path):
    sections = {"Scores": "CIDEr-D 0.61.", "Data": "Photos by Ada Field."}
    captioner, out = tiny.model("Captioner"), tmp_path / "out"
    card = model_card("mine", "Captioner", "", sections, license_name="research-only")
    captioner.save_to_preset(tmp_path / "mine", card=card)
    captioner.export(out)
    card = ModelCard.load(out / "README.md")
    assert card.data.license_name == "research-only"
    assert "Ada Field" in card.text and "0.61" not in card.text

    (out / "notes.txt").write_text("Mine")
    captioner.export(out)
    assert (out / "notes.txt").read_text() == "Mine"
    for name in ("saved_model.pb", "README.md", "variables/variables.index"):
        ours = (out / name).read_bytes()
        (out / name).write_text("Put here since")
        with pytest.raises(ValueError, match="overwrite=True"):
            captioner.export(out)
        assert (out / name).read_text() == "Put here since"
        (out / name).write_bytes(ours)
    (out / "saved_model.pb").unlink()  # As a kill would leave it.
    check_export(out)


@on_tensorflow
@pytest.mark.parametrize("shape", [(1, 1), (5, 7), (72, 96), (72, 31), (128, 128), (1201, 903)])
def test_resizing_is_pillows_to_the_last_level(shape):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    expected = Image.fromarray(image).resize((96, 72), Image.Resampling.BICUBIC)
    np.testing.assert_array_equal(resized(keras.ops.convert_to_tensor(image), (72, 96)), expected)


@on_tensorflow
@pytest.mark.parametrize("kind", ["words", "pairs"])
def test_any_ids_are_spelled_as_the_tokenizer_spells_them(kind):
    import tensorflow as tf

    texts = ["un café crème", "кошка спит", "一只猫", "a dog 🐕"]
    tokenizer = tiny.TOKENIZER if kind == "words" else Tokenizer.train(texts, 300)
    rng = np.random.default_rng(0)
    odd = ["\ufffd", "\ufffe", "\ufeffa", "▁a▁", "\u2003a\x85b\x1c", "a\0b", ""]
    raw = [text.encode() for text in odd] + [b"\xf0\x9f\x90a", b"\xed\xa0\x80", b"\xc0\x80\xe2\x82"]
    rows = np.concatenate(
        [
            tokenizer.encode(texts, 24),
            [[*(byte + 4 for byte in text), *[END] * (24 - len(text))] for text in raw],
            rng.integers(0, tokenizer.vocabulary_size, (300, 24)),
        ],
        dtype=np.int32,
    )
    spell = tf.function(lambda row: spelled(row, tokenizer), autograph=False)
    assert [spell(row).numpy().decode() for row in rows] == tokenizer.decode(rows)


@pytest.mark.skipif(IS_TENSORFLOW, reason="this backend exports")
def test_another_backend_is_told_what_to_run(tmp_path):
    with pytest.raises(ValueError, match="KERAS_BACKEND=tensorflow intraspeech export"):
        export_captioner(tiny.model("Captioner"), tmp_path / "out")
    assert not list(tmp_path.iterdir())
