"""Tiny models, and problems that they learn in seconds."""

import functools
import os
import tempfile

import gymnasium
import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.data import Tokenizer
from keras_intraspeech.worlds.spaces import Sentence

if keras.backend.backend() == "jax":
    import jax

    # These models take far longer to compile than to run.
    jax.config.update("jax_disable_most_optimizations", True)
    # Tests and their subprocesses compile some steps again. The cache lasts for one session.
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        _CACHE = tempfile.TemporaryDirectory()
        os.environ["JAX_COMPILATION_CACHE_DIR"] = _CACHE.name
    jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)

COLORS = {"red": (230, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 230), "white": (240,) * 3}
TOKENIZER = Tokenizer.from_words([*COLORS, "a", "ball", "go", "to", "which"], [*COLORS, "a", "to"])
TEXT = dict(sequence_length=5, num_layers=1, hidden_dim=16, num_heads=2, intermediate_dim=16)
VISION = dict(image_size=(8, 12), channels=(8,), strides=(4,), blocks=(0,))
SIZES = {
    "Captioner": TEXT | VISION,
    "LanguagePrior": TEXT,
    "Listener": TEXT | VISION | dict(embedding_dim=8),
    "VQVAE": VISION | dict(strides=(2,), decoder_blocks=(1,), codebook_size=16, code_dim=4),
    "ImageTransformer": TEXT | dict(text_dim=8),
    "Agent": TEXT | VISION | dict(image_size=(4, 8), num_moves=3, memory_dim=16),
}


def model(name, seed=0, **sizes):
    if name == "ImageTransformer":
        sizes = {"vqvae": trained("VQVAE"), **sizes}
    keras.utils.set_random_seed(seed)
    if name == "VQVAE":
        return kis.VQVAE.from_sizes(**SIZES[name] | sizes)
    return getattr(kis, name).from_tokenizer(TOKENIZER, **SIZES[name] | sizes)


def pictures(count, seed=0):
    """Noisy pictures of one colour each, the colours in turn, and their captions."""
    names = [list(COLORS)[index % len(COLORS)] for index in range(count)]
    rng = np.random.default_rng(seed)
    noise = rng.uniform(-15, 15, (count, 8, 12, 3)) * rng.random((count, 1, 1, 1))
    images = np.array([COLORS[name] for name in names])[:, None, None] + noise
    return images.astype(np.uint8), [f"a {name} ball" for name in names]


FOG = np.full((20, 8, 12, 3), 100, np.uint8)
FOG_CAPTIONS = ["go to"] * 8 + ["a red", "a green", "a blue"] * 4
"""The likeliest caption of fog does not start with the likeliest word."""


def demonstrations(count=64, **options):
    return kis.record_episodes(Doors(), episodes=count, options=[{}, {"task": "ask"}], **options)


def supervised_data(name):
    """Returns the positional arguments of a model's own `fit`."""
    if name == "Agent":
        return (demonstrations(),)
    # The image transformer would learn the noise of a few by heart.
    images, captions = pictures(1200 if name == "ImageTransformer" else 40)
    if name == "Captioner":
        return np.concatenate([images, FOG]), captions + FOG_CAPTIONS
    if name == "VQVAE":
        return (images,)
    return (captions,) if name == "LanguagePrior" else (images, captions)


@functools.cache
def trained(name):
    """A model that has learned its problem with its own `fit`. Tests share it: change nothing."""
    learner = model(name)
    # The captioner's chances are compared with frequencies, so they must settle.
    rate = keras.optimizers.schedules.CosineDecay(0.01, 300) if name == "Captioner" else 0.01
    learner.compile(keras.optimizers.Adam(rate, global_clipnorm=1.0))
    learner.fit(*supervised_data(name), batch_size=60, steps_per_epoch=100, epochs=3, verbose=0)
    return learner


def rewinder(learner):
    """Returns a function that undoes training, so that a second run need not compile again."""
    if not learner.optimizer.built:
        learner.optimizer.build(learner.trainable_weights)
    variables = [*learner.weights, *learner.optimizer.variables]
    values = [variable.numpy() for variable in variables]

    def rewind():
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
        if hasattr(learner, "kept") and "own" in learner.kept.trainers:
            learner.kept.trainers["own"].steps_taken.assign(0)

    return rewind


def compiled(function, *arrays):
    """Runs `function` as a training step would: traced, with weights as constants."""
    if keras.backend.backend() == "jax":
        result = jax.jit(function)(*arrays)
    elif keras.backend.backend() == "torch":
        result = function(*map(keras.ops.convert_to_tensor, arrays))
    else:
        import tensorflow as tf

        result = tf.function(function, autograph=False)(*arrays)
    return keras.tree.map_structure(keras.ops.convert_to_numpy, result)


def gradients(function, *arrays):
    """Returns the gradient of a scalar function with respect to each of its arguments."""
    tensors = [keras.ops.convert_to_tensor(array, "float32") for array in arrays]
    if keras.backend.backend() == "jax":
        found = jax.jit(jax.grad(lambda values: function(*values)))(tensors)
    else:
        import tensorflow as tf

        with tf.GradientTape() as tape:
            tape.watch(tensors)
            value = function(*tensors)
        found = tape.gradient(value, tensors, unconnected_gradients="zero")
        found = [tf.convert_to_tensor(gradient) for gradient in found]
    return [np.asarray(gradient) for gradient in found]


def softmax(logits):
    odds = np.exp(logits - np.max(logits, axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def changed(before, after):
    """Says whether any array differs between two lists of weights."""
    return any(not np.array_equal(a, b) for a, b in zip(before, after, strict=True))


class Doors(gymnasium.Env):
    """Two coloured doors are shown once, and then the light goes out.

    The agent waits (move 2) while it can see. In the dark it must open the door that the
    instruction names (move 0 or 1), or say the first door's colour. Guessing wins half.
    """

    observation_space = gymnasium.spaces.Dict(
        image=gymnasium.spaces.Box(0, 255, (4, 8, 3), np.uint8), text=Sentence()
    )
    action_space = gymnasium.spaces.Dict(move=gymnasium.spaces.Discrete(3), text=Sentence())

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.doors = self.np_random.permutation(["red", "blue"]).tolist()
        self.target = int(self.np_random.integers(2))
        self.asks = (options or {}).get("task") == "ask"
        self.is_dark = False
        return self._observation(), {}

    def step(self, action):
        if not self.is_dark:
            self.is_dark = True
            return self._observation(), 0.0, False, False, {}
        return self._observation(), float(action == self.expert_action()), True, False, {}

    def expert_action(self):
        if not self.is_dark:
            return {"move": 2, "text": ""}
        if self.asks:
            return {"move": 2, "text": self.doors[0]}
        return {"move": self.target, "text": ""}

    def _observation(self):
        image = np.zeros((4, 8, 3), np.uint8)
        if not self.is_dark:
            image[:, :4], image[:, 4:] = (COLORS[color] for color in self.doors)
        return {"image": image, "text": "which" if self.asks else f"go {self.doors[self.target]}"}


def quick_first(cases, count=1):
    """Returns test cases of which all but the first few are slow."""
    return [pytest.param(c, marks=[pytest.mark.slow] * (i >= count)) for i, c in enumerate(cases)]


def code_scores(backbone, codes, tokens):
    """An image transformer's log-likelihood of each grid of codes, under one caption each."""
    codes = np.int32(codes)
    return compiled(lambda x, y: backbone.log_likelihood({"codes": x}, y), codes, tokens)[:, 0]
