"""What a study is made of, the settings that several share, and their size under `--quick`."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from keras_intraspeech.checks import resolve, unknown_name
from keras_intraspeech.recipes import default_settings
from keras_intraspeech.training.speech import settings as speech

Figures = Mapping[str, Mapping[str, Mapping[str, Any]]]
"""For each arm that has run and each of its figures: `"mean"`, `"low"`, `"high"` and `"values"`.

The values are those of the seeds, and the range is theirs.
"""

SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class Arm:
    """One recipe with its settings, which is trained once for each seed.

    Attributes:
        recipe: One of `recipes.RECIPES`.
        settings: Those that differ from the recipe's own.
        needs: For each setting that names a preset, the arm that trains it, with the same seed.
        seeds: Limits it to these among the study's own.
    """

    recipe: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    needs: Mapping[str, str] = field(default_factory=dict)
    seeds: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Study:
    """A grid of trainings, and the figure that comes of it.

    Attributes:
        name: Of its files.
        arms: By name, in the order in which they run.
        draw: Fills a Matplotlib figure, from whichever arms have run.
        seeds: Those that are run unless others are asked for.
        score: Returns the scores of an arm's preset, if the recipe's own will not do. A score is a
            number, or a dict with a `"value"`.
        conclude: Returns more entries for the top level of the results.
        quick: Whether its runs are too small to mean anything. Its results and plot then say so.
    """

    name: str
    arms: Mapping[str, Arm]
    draw: Callable[[Any, Figures], None]
    seeds: tuple[int, ...] = SEEDS
    score: Callable[[Path], dict[str, Any]] | None = None
    conclude: Callable[[Figures], dict[str, Any]] = field(default=lambda _: {})
    quick: bool = False

    def runs(self) -> list[tuple[str, int]]:
        """Returns each `(arm, seed)` of the complete study, in the order in which they run."""
        pairs = [(name, seed) for seed in self.seeds for name in self.arms]
        return [
            (name, seed) for name, seed in pairs if seed in (self.arms[name].seeds or self.seeds)
        ]


CAVEAT = "A quick run checks the code. It is too small to learn, and most of its scores are 0."

_FRAMES = dict(captions=200, held_out_captions=10, unlabeled=200, scored_frames=100)
_LIMITS: Mapping[str, Mapping[str, int]] = {
    "captioner_toyhouse": _FRAMES
    | dict(naming_steps=30, prior_steps=30, supervised_steps=30, semi_supervised_steps=10)
    | dict(rehearsal_steps=10, rehearsal_frames=200),
    "captioner_toyhouse_generative": _FRAMES | dict(drawing_steps=10, steps=5),
    "vqvae_toyhouse": dict(frames=200, steps=20, deep_steps=20, scored_frames=10),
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
        own = default_settings(arm.recipe, arm.settings)
        sizes = {key: min(own[key], limit) for key, limit in _LIMITS[arm.recipe].items()}
        arms[name] = replace(arm, settings={**arm.settings, **sizes})
    return replace(study, arms=arms, seeds=SEEDS[:1], quick=True)


def changed(study: Study, overrides: Mapping[str, Any]) -> Study:
    """Returns a study with other settings; see `find_study`."""
    arms = dict(study.arms)
    # One arm's own value comes last, and so stands.
    for target in sorted(overrides, key=lambda target: "." in target):
        only, _, key = target.rpartition(".")
        names = [resolve(only, arms, "arm")] if only else list(arms)
        known = {n: default_settings(arms[n].recipe).keys() - arms[n].needs for n in names}
        if not any(key in keys for keys in known.values()):
            raise unknown_name("setting", key, sorted(set[str]().union(*known.values())))
        for name in (name for name in names if key in known[name]):
            value = default_settings(arms[name].recipe, {key: overrides[target]})[key]
            arms[name] = replace(arms[name], settings={**arms[name].settings, key: value})
    return replace(study, arms=arms)


Settings = dict[str, Any]

VIEWS: Settings = dict(zoom=0.25, late_zoom=0.25, late_shrink=0.3, wear=0)
FURTHER: Settings = VIEWS | dict(
    naming_steps=0, prior_steps=0, supervised_steps=0, late_batch_size=16, late_shrink=0
)
"""Leaves only the last stage, for a run that starts from another."""

# An arm states the whole objective, since the recipes have values of their own.
OURS: Settings = asdict(speech.SpeechSettings())
PAPER, REWARDS = {**OURS, **speech.PAPER}, {**OURS, **speech.REWARDS}
CONSISTENCY = {**OURS, **speech.CONSISTENCY}
CONTROL: Settings = OURS | dict(unlabeled_from="captioned")

CODES = Arm(
    "vqvae_toyhouse",
    dict(patch=8, codebook_size=512, codes_per_patch=1, outline_weight=0.1)
    | dict(steps=4000, deep_steps=0, frames=16_000, scored_frames=500),
)
"""The VQ-VAE of the generative arms that have no plans."""
GENERATIVE: Settings = dict(plans="none", drawing_steps=1500, steps=600)
GENERATIVE |= dict(late_batch_size=0, late_zoom=0.25, learning_rate=2.5e-3, weight_decay=0.4)

RESAMPLING: Settings = dict(late_batch_size=16, late_zoom=0.1, num_samples=8, target_rate=0.03)
WORDS = RESAMPLING | dict(late_trainer="words", sharpness=10.0, exact_weight=0.7)
PLANS = PAPER | RESAMPLING | dict(plans="baseline", estimator="resampling", kl_weight=0.5)
"""The purely generative captioner, whose reward is the likelihood of a frame's plan."""
PLANS |= dict(drawing_steps=1000, steps=900, learning_rate=3e-3, weight_decay=0.25)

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


def taught_by_plans(count: int) -> Arm:
    """Returns the purely generative captioner, which starts from that."""
    settings = new_word(count) | PLANS | dict(unlabeled=30_000, weight_decay=0.1)
    needs = {"start_from": f"supervised-{count}"}
    return Arm("captioner_toyhouse_generative", settings, needs, seeds=(0,))
