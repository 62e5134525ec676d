"""The size at which `--quick` runs each recipe."""

from collections.abc import Mapping
from dataclasses import replace

from keras_intraspeech.studies.design import SEEDS, Study

CAVEAT = "A quick run checks the code. It is too small to learn, and most of its scores are 0."

_FRAMES = dict(captions=200, held_out_captions=10, unlabeled=200, scored_frames=100)
_LIMITS: Mapping[str, Mapping[str, int]] = {
    "captioner_toyhouse": _FRAMES
    | dict(naming_steps=30, prior_steps=30, supervised_steps=30, semi_supervised_steps=10),
    "captioner_toyhouse_generative": _FRAMES | dict(drawing_steps=10, steps=5),
    "vqvae_toyhouse": dict(frames=200, steps=20, scored_frames=10),
    "agent_toyhouse_paper": dict(episodes=72, steps=10, scored_episodes=4),
    "captioner_flickr8k": dict(
        captioned_images=20,
        unlabeled_images=20,
        scored_images=10,
        steps=10,
        semi_supervised_steps=10,
        pool=100,
    ),
    "program_agent_gridcraft": dict(
        programs=50, perception_steps=50, steps=10, batch_size=64, scored_programs=12
    ),
    "agent_babyai": dict(
        captions=200,
        naming_steps=100,
        sentence_steps=10,
        episodes=300,
        steps=100,
        scored_episodes=20,
    ),
}


def shrunk(study: Study) -> Study:
    """Returns a study with one seed, and with no count above its recipe's limit."""
    arms = {}
    for name, arm in study.arms.items():
        limits = _LIMITS[arm.recipe].items()
        sizes = {key: min(arm.settings.get(key, limit), limit) for key, limit in limits}
        arms[name] = replace(arm, settings={**arm.settings, **sizes})
    return replace(study, arms=arms, seeds=SEEDS[:1], quick=True)
