from .a2c import A2CTrainer
from .agent import AgentTrainer
from .images import ImageTrainer, VQVAETrainer
from .scorers import ContrastiveSpeech, GenerativeSpeech
from .speech import SpeechTrainer
from .speed import Speed, choose_speed
from .supervised import (
    DropoutTrainer,
    NamingTrainer,
    PerceptionTrainer,
    PriorTrainer,
    SentenceTrainer,
)
from .trainer import Trainer

__all__ = [
    "A2CTrainer",
    "AgentTrainer",
    "ContrastiveSpeech",
    "DropoutTrainer",
    "GenerativeSpeech",
    "ImageTrainer",
    "NamingTrainer",
    "PerceptionTrainer",
    "PriorTrainer",
    "SentenceTrainer",
    "SpeechTrainer",
    "Speed",
    "Trainer",
    "VQVAETrainer",
    "choose_speed",
]
