import keras
import numpy as np
import pytest

from keras_intraspeech.layers import Linear
from keras_intraspeech.models.compiled import BATCH_SIZES, Compiled
from tests import tiny


def test_any_number_of_rows_runs_on_a_few_traces():
    shapes = []

    def function(x, y):
        shapes.append(x.shape[0])
        return {"sum": x + y, "twice": 2 * x}

    run = Compiled(keras.Layer(), function)
    for count in (0, 1, 2, 7, 9, 256, 257, 600):
        x = np.arange(count, dtype=np.int32)
        results = run(x, -x + 1)
        np.testing.assert_array_equal(results["sum"], np.ones(count))
        np.testing.assert_array_equal(results["twice"], 2 * x)
    assert sorted(shapes) == [1 if keras.backend.backend() == "jax" else 2, *BATCH_SIZES[1:]]


def test_tensorflow_does_not_warn_of_retracing_however_many_models_there_are(caplog):
    for _ in range(12):
        Compiled(keras.Layer(), lambda x: x + 1)(np.zeros(1, np.int32))
    assert "retracing" not in caplog.text


def test_it_reads_the_weights_of_the_moment():
    layer = Linear(1, 1, use_bias=False)
    run = Compiled(layer, layer)
    for weight in (2.0, 5.0):
        layer.set_weights([np.float32([[weight]])])
        assert run(np.float32([[3]])).item() == pytest.approx(3 * weight)


def test_it_follows_a_part_that_was_swapped():
    listener, (images, _) = tiny.model("Listener"), tiny.pictures(2)
    before, donor = listener.embed_images(images), tiny.model("Listener", seed=1)
    listener.backbone.trunk = donor.backbone.trunk
    swapped = listener.embed_images(images)
    assert np.abs(swapped - before).max() > 0.01
    listener.backbone.trunk.set_weights(tiny.model("Listener").backbone.trunk.get_weights())
    np.testing.assert_allclose(listener.embed_images(images), before, atol=1e-6)
