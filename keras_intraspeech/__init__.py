"""Agents that learn to act on new objects by learning to talk about them.

Every export is imported on first use, so `keras_intraspeech.worlds` loads no Keras.
"""

from typing import TYPE_CHECKING

from keras_intraspeech.lazy import lazy_exports

if TYPE_CHECKING:
    from keras_intraspeech.distribution import distribute
    from keras_intraspeech.evaluation import evaluate
    from keras_intraspeech.experience import record_episodes
    from keras_intraspeech.models import (
        VQVAE,
        Agent,
        Captioner,
        EndToEndAgent,
        ImageTransformer,
        LanguagePrior,
        Listener,
        ProgramAgent,
    )
    from keras_intraspeech.recipes.own_captioner import train_captioner
    from keras_intraspeech.recipes.teaching import teach
    from keras_intraspeech.training import (
        A2CTrainer,
        AgentTrainer,
        ContrastiveSpeech,
        GenerativeSpeech,
        SpeechTrainer,
    )

__version__ = "0.1.0"

__all__ = [
    "VQVAE",
    "A2CTrainer",
    "Agent",
    "AgentTrainer",
    "Captioner",
    "ContrastiveSpeech",
    "EndToEndAgent",
    "GenerativeSpeech",
    "ImageTransformer",
    "LanguagePrior",
    "Listener",
    "ProgramAgent",
    "SpeechTrainer",
    "distribute",
    "evaluate",
    "record_episodes",
    "teach",
    "train_captioner",
]

_MODELS = (
    "Agent",
    "Captioner",
    "EndToEndAgent",
    "ImageTransformer",
    "LanguagePrior",
    "Listener",
    "ProgramAgent",
    "VQVAE",
)
_TRAINERS = ("A2CTrainer", "AgentTrainer", "ContrastiveSpeech", "GenerativeSpeech", "SpeechTrainer")
_SUBPACKAGES = (
    "data",
    "evaluation",
    "experience",
    "layers",
    "models",
    "objectives",
    "presets",
    "programs",
    "recipes",
    "studies",
    "training",
    "worlds",
)

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        **dict.fromkeys(_MODELS, "models"),
        **dict.fromkeys(_TRAINERS, "training"),
        "distribute": "distribution",
        "evaluate": "evaluation",
        "teach": "recipes.teaching",
        "train_captioner": "recipes.own_captioner",
        "record_episodes": "experience",
        **{name: name for name in _SUBPACKAGES},
    },
)
