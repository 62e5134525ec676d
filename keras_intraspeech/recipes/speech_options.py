"""The settings that a recipe hands to a `SpeechTrainer`."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from keras_intraspeech.recipes.settings import choice, setting
from keras_intraspeech.training.speech import ESTIMATORS


@dataclass(frozen=True)
class SpeechOptions:
    """`SpeechTrainer` describes each. These values give the paper's reward, and nothing of ours."""

    estimator: str = choice(*ESTIMATORS)
    num_samples: int = setting(4, 2, 64)
    kl_weight: float = setting(0.3, 0, 100)
    unlabeled_weight: float = setting(1.0, 0, 100)
    scorer_weight: float = setting(1.0, 0, 100)
    naming_reward: float = setting(0.0, 0, 100)
    modifier_reward: float = setting(0.0, 0, 100)
    consistency_weight: float = setting(0.0, 0, 100)
    guidance_weight: float = setting(0.0, 0, 100)
    target_rate: float = setting(0.05, 0, 1)
    temperature_bound: float = setting(0.1, 0, 10)
    kl_bound: float = setting(0.3, 0, 100)

    def trainer_options(self) -> dict[str, Any]:
        """Returns them as keyword arguments."""
        return {each.name: getattr(self, each.name) for each in dataclasses.fields(SpeechOptions)}
