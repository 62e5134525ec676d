"""Settings that several studies give their captioners."""

from typing import Any

from keras_intraspeech.studies.design import Arm

Settings = dict[str, Any]

VIEWS: Settings = dict(zoom=0.25, late_zoom=0.25, late_shrink=0.3, wear=0)
FURTHER: Settings = VIEWS | dict(
    naming_steps=0, prior_steps=0, supervised_steps=0, late_batch_size=16, late_shrink=0
)
"""Leaves only the last stage, for a run that starts from another."""

PAPER: Settings = dict(
    kl_weight=0.3,
    unlabeled_weight=1,
    naming_reward=0,
    modifier_reward=0,
    consistency_weight=0,
    guidance_weight=0,
    target_rate=0.1,
    temperature_bound=0.4,
    kl_bound=0.3,
)
"""The paper's objective."""
REWARDS: Settings = PAPER | dict(
    kl_weight=0.1, naming_reward=1, modifier_reward=2, temperature_bound=0.8, kl_bound=2
)
CONSISTENCY: Settings = REWARDS | dict(consistency_weight=2)
OURS: Settings = CONSISTENCY | dict(guidance_weight=3)
"""The trainers' defaults."""
CONTROL: Settings = OURS | dict(unlabeled_from="captioned")

CODES = Arm(
    "vqvae_toyhouse", dict(patch=8, codebook_size=512, steps=4000, frames=16_000, scored_frames=500)
)
"""The VQ-VAE of the generative arms."""
GENERATIVE: Settings = dict(drawing_steps=1500, steps=600)

RARE: Settings = dict(held_out_share=0.33, captions=20_000, scored_frames=10_000)
"""The drum and the teddy each show in about 4% of frames, as the paper's drum does."""

KNOWN_TOYS = Arm(
    "captioner_toyhouse",
    VIEWS
    | RARE
    | dict(held_out_captions=0, naming_steps=6000, supervised_steps=2500, weight_decay=0.06)
    | dict(semi_supervised_steps=0),
)
"""Has had no caption of a held-out toy."""


def new_word(count: int) -> Settings:
    """Returns the labels of a run with `count` captions of each held-out toy.

    However few they are, they are repeated to make about a twentieth of the captions that it sees.
    """
    return RARE | dict(held_out_captions=count, held_out_repeats=round(1000 / count))


def taught(count: int) -> Arm:
    """Returns supervised training on those, which starts from the arm `known-toys`."""
    labels = new_word(count)
    steps = dict(naming_steps=300, prior_steps=300, supervised_steps=0, semi_supervised_steps=1500)
    rates = dict(naming_rate=4e-3, semi_supervised_rate=3e-3)
    rest = dict(weight_decay=0.06, semi_supervised_decay=0.06, unlabeled=0)
    settings = VIEWS | labels | steps | rates | rest | dict(late_repeats=labels["held_out_repeats"])
    return Arm("captioner_toyhouse", settings, {"start_from": "known-toys"})
