from .a2c import A2CTrainer, PerceptionTrainer
from .agent import AgentTrainer
from .images import ImageTrainer, PlanTrainer, VQVAETrainer
from .scorers import ContrastiveSpeech, GenerativeSpeech
from .settings import SpeechSettings
from .speech import SpeechTrainer
from .speed import Speed, choose_speed
from .supervised import (
    DropoutTrainer,
    NamingTrainer,
    PriorTrainer,
    SentenceTrainer,
)
from .trainer import Trainer
from .word_speech import WordSpeech

__all__ = [
    "A2CTrainer",
    "AgentTrainer",
    "ContrastiveSpeech",
    "DropoutTrainer",
    "GenerativeSpeech",
    "ImageTrainer",
    "NamingTrainer",
    "PerceptionTrainer",
    "PlanTrainer",
    "PriorTrainer",
    "SentenceTrainer",
    "SpeechSettings",
    "SpeechTrainer",
    "Speed",
    "Trainer",
    "VQVAETrainer",
    "WordSpeech",
    "choose_speed",
]
