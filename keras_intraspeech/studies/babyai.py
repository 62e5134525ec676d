"""`babyai`: does speech teach two colours that no mission named, in other people's levels?"""

from typing import Any

from keras_intraspeech.studies.design import Arm, Figures, Study
from keras_intraspeech.studies.plots import bars

_ARMS: dict[str, tuple[str, dict[str, Any]]] = {
    "speech": ("Speech", {}),
    "known-speech": ("Speech of known colours only", {"held_out_captions": 0}),
    "silent": ("No speech: cloning alone", {"design": "silent", "steps": 3000}),
}


def design() -> Study:
    """Returns the study."""
    arms = {name: Arm("agent_babyai", settings) for name, (_, settings) in _ARMS.items()}
    return Study("babyai", arms, _draw)


def _draw(figure: Any, figures: Figures) -> None:
    figure.set_size_inches(8, 3.4)
    labels = {name: label for name, (label, _) in _ARMS.items()}
    panels = figure.subplots(1, 2, sharey=True)
    for axes, level in zip(panels, ("GoToLocal", "PickupDist"), strict=True):
        groups = {f"{level} {target}": target for target in ("known", "purple", "yellow")}
        bars(axes, figures, groups, labels)
        axes.set(title=level, xlabel="Colour in the mission")
    panels[0].set_ylabel("Success")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
