"""`photos`: do unlabeled photographs help when few of Flickr8k's are captioned?"""

from typing import Any

from keras_intraspeech.studies.design import SEEDS, Arm, Figures, Study
from keras_intraspeech.studies.plots import bars

_TENTH = dict(captioned_images=600)
_ARMS: dict[str, dict[str, Any]] = {
    "tenth": _TENTH,
    "single": dict(captioned_images=400, captions_each=1),
    "tenth-control": _TENTH | dict(unlabeled_images=0, semi_supervised_steps=1589),
    "tenth-contrastive": _TENTH | dict(objective="contrastive", semi_supervised_steps=400),
}
_PANELS = {"tenth": "600 photos, five captions each", "single": "400 photos, one caption each"}
_BARS = {
    "Nearest image's caption": ("", "nearest"),
    "Supervised": ("", "supervised"),
    "Contrastive": ("-contrastive", "semi_supervised"),
    "Picking, with no unlabeled photo": ("-control", "semi_supervised"),
    "Picking": ("", "semi_supervised"),
}
_METRICS = {"cider": "CIDEr-D", "bleu_4": "BLEU-4"}


def design() -> Study:
    """Returns the study."""
    arms = {
        name: Arm("captioner_flickr8k", own, seeds=SEEDS[:1] if "objective" in own else None)
        for name, own in _ARMS.items()
    }
    return Study("photos", arms, _draw, conclude=_conclude)


def _conclude(figures: Figures) -> dict[str, Any]:
    def gain(arm: str) -> float | None:
        before, after = (
            figures[arm][f"{s}_cider"]["mean"] for s in ("supervised", "semi_supervised")
        )
        return after / before - 1 if before else None

    return {"cider_gain": {arm: gain(arm) for arm in figures}}


def _draw(figure: Any, figures: Figures) -> None:
    figure.set_size_inches(9, 3.8)
    figure.suptitle(
        "Flickr8k's development split. Means of the seeds, with their range.",
        fontsize="small",
        color="0.35",
    )
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (arm, title) in zip(panels, _PANELS.items(), strict=True):
        shown = {
            label: {name: figures[arm + variant][f"{method}_{name}"] for name in _METRICS}
            for label, (variant, method) in _BARS.items()
            if arm + variant in figures
        }
        bars(axes, shown, _METRICS, dict(zip(_BARS, _BARS, strict=True)))
        axes.set(title=title, ylim=(0, 0.55))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
