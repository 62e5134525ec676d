"""A tiny instance of every trainer, and of each model's own `fit`, with data for it.

Run as a program, it takes two steps with each on the given devices, and saves what they did.
"""

import functools
import sys

import keras
import numpy as np

import keras_intraspeech as kis
from keras_intraspeech.distribution import distribute

ROWS = 8


def _captions(model=None):
    from tests import tiny

    images, captions = tiny.pictures(4 * ROWS)
    # Captions of different lengths give each device's rows another weight.
    captions = [c if i % 3 else c[2:] for i, c in enumerate(captions)]
    return kis.data.mix((images, captions), tiny.pictures(4 * ROWS, seed=1)[0], ROWS)


def _speech(estimator, generative=False):
    from tests import tiny

    captioner, prior = tiny.model("Captioner"), tiny.model("LanguagePrior")
    if generative:
        return kis.GenerativeSpeech(captioner, _painter(), estimator, prior), _captions(), {}
    listener = tiny.model("Listener")
    return kis.ContrastiveSpeech(captioner, estimator, listener, prior), _captions(), {}


def _boosted():
    from tests import tiny

    # It claims every word, so the boost of each that half of the captions hold grows.
    captioner, others = tiny.model("Captioner"), map(tiny.model, ["Listener", "LanguagePrior"])
    kernel, bias = captioner.backbone.naming_head.get_weights()
    captioner.backbone.naming_head.set_weights([kernel, bias + 8])
    trainer = kis.ContrastiveSpeech(captioner, "self_training", *others, boost_tolerance=0.9)
    return trainer, _captions(), {}


def _words():
    from tests import tiny

    captioner, prior = tiny.model("Captioner"), tiny.model("LanguagePrior")
    return kis.training.WordSpeech(captioner, prior, mirror=True), _captions(), {}


def _planned(is_speech):
    from tests import tiny

    vqvae, reader = tiny.model("VQVAE", shapes=True), tiny.model("Captioner")
    kernel, bias = reader.backbone.naming_head.get_weights()
    reader.backbone.naming_head.set_weights([kernel, bias + 6])
    sizes = tiny.SIZES["ImageTransformer"]
    painter = kis.ImageTransformer.from_tokenizer(tiny.TOKENIZER, vqvae, reader, **sizes)
    if not is_speech:
        return kis.training.ImageTrainer(painter, 0, 4, tiles=2), _captions().labeled_only(), {}
    options = dict(prior=tiny.model("LanguagePrior"), mirror=True, **kis.SpeechTrainer.PAPER)
    return kis.GenerativeSpeech(reader, painter, "resampling", **options), _captions(), {}


def _painter():
    from tests import tiny

    keras.utils.set_random_seed(0)
    return kis.ImageTransformer.from_tokenizer(
        tiny.TOKENIZER, tiny.model("VQVAE"), **tiny.SIZES["ImageTransformer"]
    )


def _on_captions(trainer, model, **options):
    from tests import tiny

    learner = _painter() if model == "ImageTransformer" else tiny.model(model)
    learner = learner if trainer is None else getattr(kis.training, trainer)(learner, **options)
    return learner, _captions().labeled_only(), {}


def _agent(grounded):
    from keras_intraspeech.distribution.spread import Spread
    from tests import tiny

    narrator = tiny.model("Captioner", image_size=(4, 8))
    if grounded:
        names = tiny.TOKENIZER.encode(["red", "blue"], 2)[:, 0].tolist()
        sizes = dict(sequence_length=5, text_dim=8, scene_dim=16, memory_dim=8, names=names)
        agent = kis.Agent.from_captioner(narrator, num_moves=3, **sizes)
    else:
        agent = tiny.model("Agent")
    options = dict(foresight_weight=0.3, reference_weight=0.1 * grounded, unroll_length=4)
    narrator = tiny.model("Captioner", image_size=(4, 8))
    trainer = kis.AgentTrainer(agent, narrator, caption_frames=8, matching_frames=8, **options)
    batches = trainer.prepare(tiny.demonstrations(32), None, ROWS)
    # More devices can mean more padding, so one device is given as much.
    batches.spoken_frames = Spread(4).rounded_up(batches.spoken_frames)
    return trainer, batches, {}


def _cloning():
    from tests import tiny

    return tiny.model("Agent"), tiny.demonstrations(32), dict(batch_size=ROWS)


def _validated():
    from tests import tiny

    # The last batch of these does not split between the devices.
    return *_on_captions(None, "Captioner")[:2], dict(validation_data=tiny.pictures(7, seed=2))


def _strangers():
    from keras_intraspeech.training.speech.strangers import StrangerTrainer
    from tests import tiny

    names = [f"zorp{letter}" for letter in "abcdef"]
    trainer = StrangerTrainer(tiny.model("Captioner"), names, cast=4)
    captions = [f"red {names[index % 6]}" if index % 2 else "blue" for index in range(16)]
    return trainer, trainer.batches(tiny.pictures(16)[0], captions, ROWS, kis.data.jitter), {}


def _gridcraft(trainer):
    from itertools import islice

    from keras_intraspeech.experience.gridcraft_programs import missions
    from keras_intraspeech.experience.gridcraft_runs import Practice
    from keras_intraspeech.models import ProgramAgentBackbone
    from keras_intraspeech.recipes.program_agent import QueryBatches

    keras.utils.set_random_seed(0)
    sizes = dict(condition_dim=8, cell_dim=8, num_heads=2, hidden_dim=8, num_layers=1)
    agent = kis.ProgramAgent(ProgramAgentBackbone(**sizes))
    if trainer == "perception":
        return kis.training.PerceptionTrainer(agent), QueryBatches(ROWS), {}
    pool = list(islice(missions("train", worlds=1), ROWS))
    return kis.A2CTrainer(agent, 2), Practice(pool, 1, ROWS, None, 0.3), {}


TRAINERS = {
    "vmpo": lambda: _speech("vmpo"),
    "reinforce": lambda: _speech("reinforce"),
    "self_training": lambda: _speech("self_training"),
    "boost": _boosted,
    "generative": lambda: _speech("vmpo", generative=True),
    "words": _words,
    "resampling": lambda: _planned(True),
    "planned images": lambda: _planned(False),
    "naming": lambda: _on_captions("NamingTrainer", "Captioner"),
    "sentences": lambda: _on_captions("SentenceTrainer", "Captioner"),
    "dropout": lambda: _on_captions(
        "DropoutTrainer", "Captioner", feature_dropout=0, word_dropout=0.5
    ),
    "prior": lambda: _on_captions("PriorTrainer", "LanguagePrior"),
    "vqvae": lambda: _on_captions("VQVAETrainer", "VQVAE"),
    "images": lambda: _on_captions("ImageTrainer", "ImageTransformer", rival_weight=1, decoys=4),
    "paper agent": lambda: _agent(False),
    "grounded agent": lambda: _agent(True),
    "strangers": _strangers,
    "perception": lambda: _gridcraft("perception"),
    "a2c": lambda: _gridcraft("a2c"),
    "Listener.fit": lambda: _on_captions(None, "Listener"),
    "Captioner.fit": _validated,
    "Agent.fit": _cloning,
}


@functools.cache
def two_steps(name, **options):
    """Returns the figures of two steps, and how far they moved each weight, in one array each."""
    learner, data, arguments = TRAINERS[name]()
    # Plain descent shows a gradient's size, which Adam and Muon hide. The limit clips some.
    learner.compile(keras.optimizers.SGD(0.05, global_clipnorm=2.0), **options)
    before = learner.get_weights()
    history = learner.fit(data, steps_per_epoch=2, verbose=0, **arguments).history
    moves = [np.ravel(b - a) for a, b in zip(before, learner.get_weights(), strict=True)]
    return np.array([history[key][0] for key in sorted(history)]), np.concatenate(moves)


def assert_same(found, expected):
    """Compares two results of `two_steps`."""
    assert np.count_nonzero(np.abs(expected[1]) > 2e-4) > 10
    np.testing.assert_allclose(found[0], expected[0], rtol=2e-4, atol=1e-5)
    np.testing.assert_allclose(found[1], expected[1], atol=2e-5)


if __name__ == "__main__":
    devices, out, *names = sys.argv[1:]
    with distribute(devices):
        results = {name: two_steps(name) for name in names}
    np.savez(out, **{f"{name} {i}": x for name in names for i, x in enumerate(results[name])})
