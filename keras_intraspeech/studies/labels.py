"""`labels`, the paper's Figure 4: how many captions are unlabeled frames worth?"""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

from keras_intraspeech.studies.design import (
    CODES,
    CONSISTENCY,
    CONTROL,
    FURTHER,
    GENERATIVE,
    OURS,
    PAPER,
    PLANS,
    RESAMPLING,
    REWARDS,
    VIEWS,
    WORDS,
    Arm,
    Figures,
    Settings,
    Study,
)
from keras_intraspeech.studies.plots import bars, curves, mark_synthetic

COMPARED_AT = 2000
_FEW = (1000, COMPARED_AT, 6000)
_SUPERVISED = {
    # Steps of naming, of sentences and of the last stage, and the weight decay before and in that.
    1000: (1000, 1000, 1000, 0.7, 1.6),
    2000: (1200, 1500, 1400, 0.5, 1.2),
    6000: (2400, 1500, 4000, 0.2, 0.5),
    20_000: (6000, 2000, 4000, 0.06, 0.15),
}
_LINES = {
    "supervised": "Supervised",
    "contrastive": "Contrastive",
    "generative": "Generative",
    "ours": "Four additions",
    "control": "Those, with no unlabeled frame",
    "words": "Word listener",
    "plans": "Generative, of plans",
    "words-control": "Word listener, with no unlabeled frame",
    "rehearsed": "Word listener, rehearsed",
    "rehearsed-control": "Rehearsed, with no unlabeled frame",
}
_PANELS = {
    "log_probability": "Log-probability",
    "cider": "CIDEr-D",
    "object_precision": "Object precision",
    "pair_precision": "Pair precision",
}
_BRIEF: Settings = dict(
    semi_supervised_steps=900, semi_supervised_rate=3e-3, semi_supervised_decay=0.15
)
_LONG: Settings = dict(semi_supervised_steps=2400)
_PAPER = PAPER | dict(semi_supervised_decay=0.4)
_VARIANTS: dict[str, tuple[str, Settings]] = {
    "reinforce": ("Contrastive, REINFORCE", _PAPER | dict(estimator="reinforce")),
    "no-prior": ("Contrastive, no prior", _PAPER | dict(kl_weight=0)),
    "self-training": ("Self-training", _PAPER | dict(estimator="self_training")),
    "rewards": ("Contrastive + naming rewards", REWARDS),
    "consistency": ("+ consistency", CONSISTENCY),
    "guidance": ("+ guidance", OURS),
}
_WORDS = WORDS | dict(semi_supervised_steps=3600, semi_supervised_decay=0.2)
_REHEARSAL: Settings = dict(rehearsal_steps=1500)
_PLAIN_COUNTS = 6000, 18_000
_PLAIN = PAPER | dict(floors="cluttered", naming_weight=0, listener_trunk="own", patience=5)
"""The paper's terms: no naming loss, a listener of its own, and one stage that stops early."""
_PLAIN |= VIEWS | dict(naming_steps=0, supervised_steps=0, semi_supervised_steps=6000)
_PLAIN |= dict(semi_supervised_rate=3e-3, semi_supervised_decay=0.2)


def design() -> Study:
    """Returns the study."""
    arms = {f"supervised-{count}": _supervised(count) for count in _SUPERVISED}
    arms |= {f"ours-{count}": _further(count, OURS | _LONG) for count in _FEW}
    arms |= {f"contrastive-{count}": _further(count, _PAPER) for count in _FEW}
    arms |= {name: _further(COMPARED_AT, own) for name, (_, own) in _VARIANTS.items()}
    arms |= {f"control-{n}": _further(n, CONTROL | _LONG) for n in _FEW if n >= COMPARED_AT}
    arms[f"words-{COMPARED_AT}"] = _further(COMPARED_AT, _WORDS)
    copying = _further(COMPARED_AT, _WORDS | dict(late_trainer="words_control"))
    arms["words-self-training"] = replace(copying, seeds=(0,))
    control = _WORDS | dict(unlabeled_from="captioned")
    arms[f"words-control-{COMPARED_AT}"] = _further(COMPARED_AT, control)
    arms[f"rehearsed-{COMPARED_AT}"] = _further(COMPARED_AT, _WORDS | _REHEARSAL)
    arms[f"rehearsed-control-{COMPARED_AT}"] = _further(COMPARED_AT, control | _REHEARSAL)
    arms["rehearsed-control-6000"] = replace(_further(6000, control | _REHEARSAL), seeds=(0,))
    start = {"start_from": f"supervised-{COMPARED_AT}"}
    settings = _labels(COMPARED_AT) | PLANS
    arms[f"plans-{COMPARED_AT}"] = Arm("captioner_toyhouse_generative", settings, start)
    settings = RESAMPLING | dict(late_trainer="words_control", semi_supervised_decay=0.25)
    arms["plans-self-training"] = _further(COMPARED_AT, settings)
    arms["codes"] = CODES
    arms |= {f"generative-{count}": _generative(count) for count in _FEW}
    for count in _PLAIN_COUNTS:
        arms[f"plain-supervised-{count}"] = _plain(count, unlabeled=0)
    arms["plain-contrastive-6000"] = _plain(6000)
    return Study("labels", arms, _draw, conclude=_conclude)


def _labels(count: int) -> Settings:
    return dict(held_out="", captions=count, unlabeled=45_000, scored_frames=5000)


def _supervised(count: int) -> Arm:
    keys = "naming_steps", "supervised_steps", "semi_supervised_steps"
    schedule = zip(
        (*keys, "weight_decay", "semi_supervised_decay"), _SUPERVISED[count], strict=True
    )
    rates = dict(unlabeled=0, supervised_rate=5e-3, semi_supervised_rate=5e-3)
    return Arm("captioner_toyhouse", _labels(count) | VIEWS | rates | dict(schedule))


def _further(count: int, own: Settings) -> Arm:
    settings = _labels(count) | FURTHER | _BRIEF | own
    return Arm("captioner_toyhouse", settings, {"start_from": f"supervised-{count}"})


def _plain(count: int, **own: Any) -> Arm:
    return Arm("captioner_toyhouse", _labels(count) | _PLAIN | own, seeds=(0,))


def _generative(count: int) -> Arm:
    settings = _labels(count) | GENERATIVE | PAPER
    needs = {"start_from": f"supervised-{count}", "vqvae": "codes"}
    return Arm("captioner_toyhouse_generative", settings, needs)


def labels_needed(curve: dict[int, float], precision: float) -> float:
    """Reads off `curve` the first count that reaches `precision`, linearly in the count's log.

    Nothing is extrapolated: beyond either end, it returns that end.
    """
    points = sorted(curve.items())
    if precision <= points[0][1]:
        return points[0][0]
    for (fewer, low), (more, high) in pairwise(points):
        if precision <= high:
            return fewer * math.pow(more / fewer, (precision - low) / (high - low))
    return points[-1][0]


def _conclude(figures: Figures) -> dict[str, Any]:
    def saving(
        method: str = "words",
        baseline: str = "supervised",
        figure: str = "pair_precision",
        of_seeds: str = "mean",
        at: int = COMPARED_AT,
    ) -> float | None:
        counts = *_SUPERVISED, *_PLAIN_COUNTS
        arms = {n: f"{baseline}-{n}" for n in counts if f"{baseline}-{n}" in figures}
        if len(arms) < 2 or (arm := f"{method}-{at}") not in figures:
            return None
        curve = {count: figures[name][figure]["mean"] for count, name in arms.items()}
        # A loss cannot be read off a curve that begins here.
        is_lost = (score := figures[arm][figure][of_seeds]) < curve.get(at, 0) and at == min(curve)
        return None if is_lost else labels_needed(curve, score) / at

    return {
        "label_efficiency": saving(),
        "label_efficiency_range": [saving(of_seeds=end) for end in ("low", "high")],
        "label_efficiency_by_figure": {name: saving(figure=name) for name in _PANELS},
        "label_efficiency_rehearsed": {name: saving("rehearsed", figure=name) for name in _PANELS},
        "label_efficiency_against_control": saving("rehearsed", "rehearsed-control"),
        "label_efficiency_contrastive": saving("words"),
        "label_efficiency_generative": saving("plans"),
        "label_efficiency_plain": saving("plain-contrastive", "plain-supervised", at=6000),
        "label_efficiency_additions": {n: saving("ours", n) for n in ("supervised", "control")},
        "label_efficiency_paper_scorers": {n: saving(n) for n in ("contrastive", "generative")},
    }


def _draw(figure: Any, figures: Figures) -> None:
    figure.set_size_inches(12, 7.6)
    mark_synthetic(figure)
    above, below = figure.subfigures(2, 1, height_ratios=(1, 1))
    for axes, (name, title) in zip(above.subplots(1, 4), _PANELS.items(), strict=True):
        curves(axes, figures, name, _LINES, list(_SUPERVISED))
        axes.set(title=title, xlabel="Captions")
    above.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    labels = {
        f"supervised-{COMPARED_AT}": "Supervised",
        f"contrastive-{COMPARED_AT}": "Contrastive, V-MPO",
        **{name: label for name, (label, _) in _VARIANTS.items()},
        f"ours-{COMPARED_AT}": "+ more steps",
        f"words-{COMPARED_AT}": "Word listener",
        f"words-control-{COMPARED_AT}": "It, with no unlabeled frame",
        "words-self-training": "Its self-training",
        f"rehearsed-{COMPARED_AT}": "Word listener, rehearsed",
        f"rehearsed-control-{COMPARED_AT}": "That, with no unlabeled frame",
        f"plans-{COMPARED_AT}": "Generative, of plans",
        "plans-self-training": "Its self-training",
    }
    axes = below.subplots()
    # An arm that is also on a curve keeps that curve's colour.
    colors = "C0 C1 gold khaki lightblue 0.8 0.6 0.4 C3 C5 C7 tan C8 C9 C6 pink".split()
    bars(axes, figures, {name: _PANELS[name] for name in list(_PANELS)[2:]}, labels, colors)
    axes.set_title(f"With {COMPARED_AT:,} captions")
    below.legend(*axes.get_legend_handles_labels(), loc="outside right center")
