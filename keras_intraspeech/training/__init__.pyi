from .a2c import A2CTrainer, PerceptionTrainer
from .agent import AgentTrainer
from .images import ImageTrainer, VQVAETrainer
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
