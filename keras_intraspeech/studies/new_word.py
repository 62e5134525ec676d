"""`new-word`, the paper's Figure 5: how many captions does it take to learn a rare toy's name?"""

from dataclasses import replace
from typing import Any

from keras_intraspeech.studies.design import (
    CONTROL,
    FURTHER,
    KNOWN_TOYS,
    OURS,
    PAPER,
    WORDS,
    Arm,
    Figures,
    Settings,
    Study,
    new_word,
    taught,
    taught_by_plans,
)
from keras_intraspeech.studies.plots import curves, mark_synthetic

_COUNTS = (10, 50, 150, 585)
_UNTUNED = "pear,rocket"
"""A pair of toys on which nothing was tuned. They were drawn by lot from the other 22."""
_LINES = {
    "supervised": "Supervised",
    "contrastive": "Contrastive",
    "ours": "Four additions",
    "control": "Those, with no unlabeled frame",
    "boosted": "Those, with a boost",
    "words": "Word listener",
    "plans": "Generative, of plans",
}
_PANELS = {
    "log_probability": "Log-likelihood",
    "recall_any": "Recall, in view",
    "recall": "Recall, clearly in view",
    "precision": "Precision",
}
_SCHEDULE: Settings = dict(
    unlabeled=30_000,
    semi_supervised_steps=1800,
    semi_supervised_rate=3e-3,
    semi_supervised_decay=0.1,
    late_shrink=0.3,
    late_batch_size=32,
)
_ONCE: dict[str, Settings] = {
    "boosted": OURS | dict(boost_tolerance=0.2),
    "words": WORDS | dict(late_batch_size=32, late_zoom=0.25),
    "no-rewards": OURS | dict(naming_reward=0, modifier_reward=0),
    "no-consistency": OURS | dict(consistency_weight=0),
    "no-guidance": OURS | dict(guidance_weight=0),
}
"""The arms that have one seed, and only 10 captions."""


def design() -> Study:
    """Returns the study."""
    arms = {"known-toys": KNOWN_TOYS}
    arms |= {f"supervised-{count}": taught(count) for count in _COUNTS}
    for line, reward in (("ours", OURS), ("contrastive", PAPER)):
        arms |= {f"{line}-{count}": _further(count, reward) for count in _COUNTS}
    arms["control-150"] = _further(150, CONTROL)
    arms |= {f"{name}-10": replace(_further(10, own), seeds=(0,)) for name, own in _ONCE.items()}
    arms["plans-150"] = taught_by_plans(150)
    for name in "known-toys", "supervised-10", "ours-10", "boosted-10":
        arms[f"untuned-{name}"] = _untuned(arms[name])
    return Study("new-word", arms, _draw)


def _untuned(arm: Arm) -> Arm:
    needs = {key: f"untuned-{name}" for key, name in arm.needs.items()}
    return Arm(arm.recipe, {**arm.settings, "held_out": _UNTUNED}, needs, seeds=(0,))


def _further(count: int, reward: Settings) -> Arm:
    settings = new_word(count) | FURTHER | _SCHEDULE | reward
    # More repeats trade precision for recall: with twice as many, ducks are called teddies.
    settings["late_repeats"] = round(750 / count)
    return Arm("captioner_toyhouse", settings, {"start_from": f"supervised-{count}"})


def _draw(figure: Any, figures: Figures) -> None:
    figure.set_size_inches(12, 5.8)
    mark_synthetic(figure)
    for row, kind in zip(figure.subplots(2, 4, sharey="col"), ("drum", "teddy"), strict=True):
        for axes, (name, title) in zip(row, _PANELS.items(), strict=True):
            curves(axes, figures, f"{kind}_{name}", _LINES, _COUNTS)
            axes.set(ylabel=title, xlabel=f"Captions of the {kind}")
            if name != "log_probability":
                axes.set_ylim(0, 1.02)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
