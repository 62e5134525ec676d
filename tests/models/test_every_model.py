"""The harness that every model of the zoo passes."""

import json

import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from tests import tiny

IMAGES, CAPTIONS = tiny.pictures(3, seed=9)
CODES = np.arange(72).reshape(3, 4, 6) % 16
OBSERVATIONS = [{"image": image, "text": "go red"} for image in IMAGES]


def move_logits(agent):
    actions, _ = agent.act(OBSERVATIONS, agent.initial_state(3), details=True)
    return np.stack([action["logits"] for action in actions])


def code_scores(painter):
    # Not `score`: the least change in precision can give a patch another code.
    tokens = painter.preprocessor.text(CAPTIONS)[:, None]
    return tiny.code_scores(painter.backbone, CODES, tokens) / 24


PROBES = {
    "Captioner": (lambda model: model.score(IMAGES, CAPTIONS), (3,)),
    "LanguagePrior": (lambda model: model.score(CAPTIONS), (3,)),
    "Listener": (lambda model: model.score(IMAGES, CAPTIONS), (3,)),
    "ImageTransformer": (code_scores, (3,)),
    "VQVAE": (lambda model: model.decode(CODES).mean(axis=(1, 2), dtype=np.float32), (3, 3)),
    "Agent": (move_logits, (3, 3)),
}

pytestmark = pytest.mark.parametrize("name", PROBES)


def probe(model):
    return PROBES[type(model).__name__][0](model)


def test_outputs_are_finite_float32_with_a_row_for_each_input(name):
    outputs = probe(tiny.trained(name))
    assert (outputs.shape, outputs.dtype) == (PROBES[name][1], np.float32)
    assert np.isfinite(outputs).all()


def test_it_learns_alone(name):
    losses = tiny.trained(name).history.history["loss"]
    assert losses[-1] < losses[0]
    pairs = zip(
        tiny.model(name).trainable_weights, tiny.trained(name).trainable_weights, strict=True
    )
    # Not all: cloning leaves the agent's matching head alone.
    assert np.mean([tiny.changed([old.numpy()], [new.numpy()]) for old, new in pairs]) > 0.8


def test_the_config_rebuilds_the_architecture(name):
    model = tiny.model(name)
    config = json.loads(json.dumps(keras.saving.serialize_keras_object(model)))
    rebuilt = keras.saving.deserialize_keras_object(config)
    assert type(rebuilt) is type(model)
    assert rebuilt.backbone.config == model.backbone.config
    assert json.loads(json.dumps(tiny.SIZES[name])).items() <= rebuilt.backbone.config.items()
    assert [w.shape for w in rebuilt.weights] == [w.shape for w in model.weights]
    np.testing.assert_array_equal(*(m.preprocessor.text(CAPTIONS, True) for m in (model, rebuilt)))


def test_a_preset_keeps_the_weights_and_the_outputs(name, tmp_path):
    model = tiny.trained(name)
    model.save_to_preset(tmp_path / "full")
    loaded = getattr(kis, name).from_preset(tmp_path / "full")
    assert not tiny.changed(model.get_weights(), loaded.get_weights())

    model.save_to_preset(tmp_path / "half", dtype="float16")
    loaded = getattr(kis, name).from_preset(tmp_path / "half")
    assert not tiny.changed(map(np.float16, model.get_weights()), loaded.get_weights())
    np.testing.assert_allclose(probe(loaded), probe(model), rtol=0.01, atol=0.02)


@pytest.mark.slow
def test_it_runs_and_trains_in_mixed_bfloat16(name, tmp_path):
    tiny.trained(name).save_to_preset(tmp_path / "preset")
    model = getattr(kis, name).from_preset(tmp_path / "preset", dtype="mixed_bfloat16")
    assert {layer.compute_dtype for layer in model._flatten_layers()} == {"bfloat16"}
    assert {weight.dtype for weight in model.weights} == {"float32"}
    outputs, exact = probe(model), probe(tiny.trained(name))
    assert outputs.dtype == np.float32
    np.testing.assert_allclose(outputs, exact, atol=0.1 + 0.05 * np.abs(exact).max())

    model.set_weights(tiny.model(name).get_weights())
    model.compile(keras.optimizers.SGD(0.003))
    history = model.fit(*tiny.supervised_data(name), batch_size=64, epochs=40, verbose=0).history
    assert history["loss"][-1] < history["loss"][0]
