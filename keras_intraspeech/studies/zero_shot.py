"""`zero-shot`, the paper's Figure 6: does speech about a toy stand in for demonstrations of it?"""

from statistics import fmean
from typing import Any

from keras_intraspeech.studies.design import (
    CODES,
    GENERATIVE,
    KNOWN_TOYS,
    OURS,
    Arm,
    Figures,
    Settings,
    Study,
    new_word,
    taught,
    taught_by_plans,
)
from keras_intraspeech.studies.plots import bars, mark_synthetic

_TASKS, _HELD_OUT = ("lift", "ask_color"), ("drum", "teddy")
_SIZE: Settings = dict(episodes=9000, steps=2500, scored_episodes=200)
_SILENT: Settings = dict(caption_weight=0, matching_weight=0)
_SHOWN: Settings = dict(demonstrated="all")
_GROUNDED: Settings = dict(design="grounded")
_AGENTS: dict[str, tuple[str, Settings]] = {
    # Each has its captioner, and its settings.
    "b": ("generative-150", _SILENT),
    "c": ("generative-150", dict(matching_weight=0)),
    "m": ("generative-150", dict(caption_weight=0)),
    "cm": ("generative-150", {}),
    "d": ("generative-150", _SILENT | _SHOWN),
    "cm-g585": ("generative-585", {}),
    "cm-s585": ("supervised-585", {}),
    "cm-plans150": ("plans-150", {}),
    "grounded-no-speech": ("known-toys", _GROUNDED),
    "grounded": ("generative-150", _GROUNDED),
    "grounded-d": ("generative-150", _GROUNDED | _SHOWN),
}
_COLUMNS = {
    "The paper's agent": {"b": "B", "c": "+C", "m": "+M", "cm": "+CM", "d": "+D"},
    "+CM, by narrator": {"cm": "G150", "cm-g585": "G585", "cm-s585": "S585", "cm-plans150": "P150"},
    "The grounded agent": {
        "grounded-no-speech": "No speech of it",
        "grounded": "Speech",
        "grounded-d": "+D",
    },
}


def design() -> Study:
    """Returns the study."""
    arms = {"known-toys": KNOWN_TOYS, "codes": CODES}
    for count in (150, 585):
        arms[f"supervised-{count}"] = taught(count)
        settings = new_word(count) | GENERATIVE | OURS
        settings |= dict(unlabeled=20_000, learning_rate=2e-3, weight_decay=0.06)
        needs = {"start_from": f"supervised-{count}", "vqvae": "codes"}
        arms[f"generative-{count}"] = Arm("captioner_toyhouse_generative", settings, needs)
    arms["plans-150"] = taught_by_plans(150)
    for name, (captioner, own) in _AGENTS.items():
        needs, seeds = {"captioner": captioner}, arms[captioner].seeds
        arms[name] = Arm("agent_toyhouse_paper", _SIZE | own, needs, seeds)
    return Study("zero-shot", arms, _draw, conclude=_conclude)


def _conclude(figures: Figures) -> dict[str, Any]:
    success = {
        arm: fmean(figures[arm][f"{task} {kind}"]["mean"] for task in _TASKS for kind in _HELD_OUT)
        for arm in _AGENTS
        if arm in figures
    }
    pairs = {"paper": ("cm", "d"), "grounded": ("grounded", "grounded-d")}
    shares = {
        design: success[speech] / success[shown]
        for design, (speech, shown) in pairs.items()
        if speech in success and success.get(shown)
    }
    return {"held_out_success": success, "share_of_demonstrated": shares}


def _draw(figure: Any, figures: Figures) -> None:
    figure.set_size_inches(11, 5.8)
    mark_synthetic(figure)
    panels = figure.subplots(2, 3, sharey=True, width_ratios=(4, 4, 3))
    for row, task in zip(panels, _TASKS, strict=True):
        groups = {f"{task} {target}": target for target in (*_HELD_OUT, "known")}
        for axes, arms in zip(row, _COLUMNS.values(), strict=True):
            bars(axes, figures, groups, arms)
        row[0].set_ylabel(f"Success at {task}")
    for (title, arms), above, below in zip(_COLUMNS.items(), *panels, strict=True):
        above.set_title(title)
        if any(arm in figures for arm in arms):
            place: Any = dict(loc="upper center", bbox_to_anchor=(0.5, -0.12), frameon=False)
            below.legend(ncols=len(arms), columnspacing=1, handlelength=1, **place)
