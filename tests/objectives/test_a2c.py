import sys

import numpy as np
import pytest
from keras import ops

from keras_intraspeech.objectives.a2c import a2c_losses, lambda_returns, log_barrier

with pytest.MonkeyPatch.context() as patch:
    patch.delitem(sys.modules, "tensorflow", raising=False)  # See test_vmpo.py.
    import rlax

rng = np.random.default_rng(0)
rewards, values, returns = rng.normal(size=(3, 1, 6)).astype(np.float32)


def test_lambda_returns_match_rlax():
    discounts = np.float32([[0.9, 0.9, 0, 0.9, 0.9, 0.9]])
    ours = ops.convert_to_numpy(lambda_returns(rewards, discounts, values, 0.7))
    theirs = rlax.lambda_returns(rewards[0], discounts[0], values[0], 0.7)
    np.testing.assert_allclose(ours[0], theirs, atol=1e-5)


def test_the_losses_match_rlax():
    logits, actions = rng.normal(size=(1, 6, 4)).astype(np.float32), rng.integers(4, size=(1, 6))
    errors, ones = (returns - values)[0], np.ones(6, np.float32)
    theirs = (
        rlax.policy_gradient_loss(logits[0], actions[0], errors, ones),
        rlax.l2_loss(errors).mean(),
        -rlax.entropy_loss(logits[0], ones),
    )
    ours = a2c_losses(logits, values, actions, returns)
    np.testing.assert_allclose(list(map(float, ours)), list(map(float, theirs)), atol=1e-5)


def test_the_barrier_still_pulls_on_an_action_that_was_given_up():
    far, farther = (float(log_barrier(np.float32([[0, -gap]]))) for gap in (30, 32))
    assert (far, farther) == pytest.approx((15, 16))
