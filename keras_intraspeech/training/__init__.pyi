from .agents.a2c import A2CTrainer, PerceptionTrainer
from .agents.agent import AgentTrainer
from .agents.restating import RestatingTrainer
from .images import ImageTrainer, PlanTrainer, VQVAETrainer
from .speech.rewarded import SpeechTrainer
from .speech.scorers import ContrastiveSpeech, GenerativeSpeech
from .speech.settings import SpeechSettings
from .speech.words import WordSpeech
from .speed import Speed, choose_speed
from .supervised import (
    DropoutTrainer,
    NamingTrainer,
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
    "PlanTrainer",
    "PriorTrainer",
    "RestatingTrainer",
    "SentenceTrainer",
    "SpeechSettings",
    "SpeechTrainer",
    "Speed",
    "Trainer",
    "VQVAETrainer",
    "WordSpeech",
    "choose_speed",
]
