"""The settings of the latent-caption objective, and their named variants. This loads no Keras."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from keras_intraspeech.checks import check_counts, check_range, choice, setting, unknown_name

ESTIMATORS = ("vmpo", "reinforce", "resampling", "self_training")


@dataclasses.dataclass(frozen=True)
class SpeechSettings:
    """How a `SpeechTrainer` learns from unlabeled images. It takes each as a keyword argument.

    Args:
        estimator: "vmpo" or "reinforce". Or "resampling", which draws one sample by its reward and
            learns it as a label from another view; the scorer then learns only from true captions.
            Or "self_training", which takes the target network's greedy caption for a label.
        num_samples: Captions drawn for each image. They are each other's baseline.
        kl_weight: The pull towards the prior; 1 in the paper's bound.
        unlabeled_weight: The weight of the estimator's loss.
        naming_weight: Of the naming loss on captions. At 0 the captioner is plain, as the paper's
            is, and its naming heads learn nothing.
        scorer_weight: Multiplies log p(x|y) in the reward. 0 shows what the other terms do alone.
        naming_reward: Adds to the reward how well a caption's nouns pick out its image, by this
            multiple of the naming head's log-odds. With few captions that head knows shapes better
            than a scorer does. Much above 1 it drowns the reward for the other words.
        modifier_reward: Adds this multiple of the naming head's log-probability of the word
            before each noun. `naming_reward` alone pays for a ball in view whatever colour it is
            given, so a scorer that is poor at matching colours to things needs this beside it.
        consistency_weight: Above 0, the captioner learns from a rescaled and shifted view of each
            unlabeled image, while the target network samples and judges on the image as it is.
            This weighs the loss on their naming the same things.
        guidance_weight: Of `guidance_loss`, by which the naming heads correct the samples' nouns
            and the word before the first. Self-training and resampling ignore it.
        boost_tolerance: Above 0, the target network's odds of a rare word are raised. The boost
            grows until its false claims of the word, on images whose captions lack it, are this
            share of its claims on unlabeled ones. Try 0.2 for a word that has a few captions.
        target_rate: How far the target network moves towards the captioner at each step.
        temperature_bound, kl_bound: V-MPO's eps_eta and eps_alpha.
    """

    estimator: str = choice(*ESTIMATORS)
    num_samples: int = setting(4, 2, 1000)
    kl_weight: float = setting(0.1, 0, 1000)
    unlabeled_weight: float = setting(1.0, 0, 1000)
    naming_weight: float = setting(1.0, 0, 1000)
    scorer_weight: float = setting(1.0, 0, 1000)
    naming_reward: float = setting(1.0, 0, 1000)
    modifier_reward: float = setting(2.0, 0, 1000)
    consistency_weight: float = setting(2.0, 0, 1000)
    guidance_weight: float = setting(3.0, 0, 1000)
    boost_tolerance: float = setting(0.0, 0, 1)
    target_rate: float = setting(0.1, 0, 1)
    temperature_bound: float = setting(0.8, 0, 1000)
    kl_bound: float = setting(2.0, 0, 1000)

    def trainer_options(self) -> dict[str, Any]:
        """Checks these settings and returns them, without any that a subclass adds."""
        if self.estimator not in ESTIMATORS:
            raise unknown_name("estimator", self.estimator, ESTIMATORS)
        check_counts(2, num_samples=self.num_samples)
        fields = dataclasses.fields(SpeechSettings)
        for field in fields[1:]:
            check_range(*field.metadata["range"], **{field.name: getattr(self, field.name)})
        if self.boost_tolerance and (self.estimator == "resampling" or not self.consistency_weight):
            raise ValueError("boost_tolerance must be 0 under resampling, or with no consistency.")
        return {field.name: getattr(self, field.name) for field in fields}


PAPER: Mapping[str, Any] = dict(
    kl_weight=0.3,
    naming_reward=0,
    modifier_reward=0,
    consistency_weight=0,
    guidance_weight=0,
    temperature_bound=0.4,
    kl_bound=0.3,
)
"""The paper's objective, with none of our four additions."""
REWARDS: Mapping[str, Any] = dict(consistency_weight=0, guidance_weight=0)
"""The paper's objective and the two naming rewards."""
CONSISTENCY: Mapping[str, Any] = dict(guidance_weight=0)
"""Those and the consistency loss. The defaults add guidance too."""
