import keras
import numpy as np

from keras_intraspeech.models.optimizer import default_optimizer


def test_it_takes_the_steps_of_keras_own_muon():
    shapes, rng = [(4, 6), (4, 6), (6, 4), (5, 5), (3,)], np.random.default_rng(0)
    start, *steps = ([rng.normal(size=s).astype(np.float32) for s in shapes] for _ in range(4))
    ours, ends = default_optimizer(0.1), []
    for optimizer in (ours, keras.optimizers.Muon.from_config(ours.get_config())):
        variables = [keras.Variable(value) for value in start]
        for gradients in steps:
            optimizer.apply(list(map(keras.ops.convert_to_tensor, gradients)), variables)
        ends.append(np.concatenate([variable.numpy().ravel() for variable in variables]))
    np.testing.assert_allclose(*ends, atol=1e-5)
