from . import (
    data,
    evaluation,
    experience,
    layers,
    models,
    objectives,
    presets,
    programs,
    recipes,
    studies,
    training,
    worlds,
)
from .distribution import distribute
from .experience import evaluate, record_episodes
from .models import (
    VQVAE,
    Agent,
    Captioner,
    EndToEndAgent,
    ImageTransformer,
    LanguagePrior,
    Listener,
    ProgramAgent,
)
from .training import A2CTrainer, AgentTrainer, ContrastiveSpeech, GenerativeSpeech, SpeechTrainer
from .workflows.own_agent import train_agent
from .workflows.own_captioner import train_captioner
from .workflows.teaching import teach

__all__ = [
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
    "distribute",
    "evaluate",
    "record_episodes",
    "VQVAE",
    "Agent",
    "Captioner",
    "EndToEndAgent",
    "ImageTransformer",
    "LanguagePrior",
    "Listener",
    "ProgramAgent",
    "A2CTrainer",
    "AgentTrainer",
    "ContrastiveSpeech",
    "GenerativeSpeech",
    "SpeechTrainer",
    "train_agent",
    "train_captioner",
    "teach",
]
__version__: str
