"""What you fit: one trainer base, and a small subclass for each objective."""

from keras_intraspeech.training.a2c import A2CTrainer
from keras_intraspeech.training.agent import AgentTrainer
from keras_intraspeech.training.contrastive import ContrastiveSpeech
from keras_intraspeech.training.dropout import DropoutTrainer
from keras_intraspeech.training.generative import GenerativeSpeech
from keras_intraspeech.training.images import ImageTrainer, VQVAETrainer
from keras_intraspeech.training.naming import NamingTrainer
from keras_intraspeech.training.perception import PerceptionTrainer
from keras_intraspeech.training.precision import Speed, choose_speed
from keras_intraspeech.training.prior import PriorTrainer
from keras_intraspeech.training.sentences import SentenceTrainer
from keras_intraspeech.training.speech import SpeechTrainer
from keras_intraspeech.training.trainer import Trainer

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
