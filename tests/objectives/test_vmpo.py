import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from keras_intraspeech.objectives.vmpo import vmpo_loss
from tests import tiny

with pytest.MonkeyPatch.context() as patch:
    # rlax imports TensorFlow Probability, which demands Keras 2 if it finds TensorFlow loaded.
    patch.delitem(sys.modules, "tensorflow", raising=False)
    import rlax

BOUNDS = 0.1, 0.02
ADVANTAGES = {
    "distinct": np.random.default_rng(0).normal(size=(3, 4)),
    "odd count": np.random.default_rng(1).normal(size=(3, 3)),
    "tied at the median": np.array([[2, 1, 1, 1], [1, 1, 1, 0], [3, -1, -2, 1]]),
    "all tied": np.zeros((3, 4)),
    "far apart": np.random.default_rng(2).normal(0, 200, size=(3, 4)),
}


def oracle(log_q, advantages, kl, temperature, multiplier):
    losses, parts = rlax.vmpo_loss(
        log_q,
        advantages,
        rlax.LagrangePenalty(temperature, BOUNDS[0]),
        [(kl, rlax.LagrangePenalty(multiplier, BOUNDS[1]))],
    )
    # rlax gives a loss for each sample, scaled so that their mean is the paper's.
    terms = parts.policy_loss, parts.temperature_loss, parts.kl_loss + parts.alpha_loss
    return jnp.mean(losses), [jnp.mean(term) for term in terms]


oracle_with_gradients = jax.jit(jax.grad(oracle, argnums=range(5), has_aux=True))


@pytest.mark.parametrize("temperature", [0.3, 4.0])
@pytest.mark.parametrize("case", ADVANTAGES)
def test_terms_and_gradients_agree_with_rlax(case, temperature):
    rng, advantages = np.random.default_rng(3), ADVANTAGES[case]
    log_q, kl = -rng.exponential(5, advantages.shape), rng.exponential(0.05, advantages.shape)
    arguments = [np.float32(x) for x in (log_q, advantages, kl, temperature, 1.7)]
    expected, terms = oracle_with_gradients(*arguments)

    found = tiny.compiled(lambda *x: vmpo_loss(*x, *BOUNDS), *arguments)
    np.testing.assert_allclose(found, terms, rtol=1e-4, atol=1e-5)
    found = tiny.gradients(lambda *x: sum(vmpo_loss(*x, *BOUNDS)), *arguments)
    for index in (0, 2, 3, 4):
        np.testing.assert_allclose(found[index], expected[index], rtol=1e-3, atol=2e-4)
    # rlax leaves it to the caller to stop this one.
    assert not found[1].any()


@pytest.mark.parametrize(("kl", "sign"), [(0.5, -1), (0.001, 1)])
def test_the_multiplier_grows_only_outside_the_trust_region(kl, sign):
    arguments = [-1.0, -2.0], [1.0, -1.0], [kl, kl], 1.0, 1.0
    gradient = tiny.gradients(lambda *x: sum(vmpo_loss(*x, *BOUNDS)), *arguments)[4]
    assert np.sign(gradient) == sign
