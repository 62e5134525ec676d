"""What you load: each model is a backbone of weights, and a preprocessor."""

from keras_intraspeech.models.agent import Agent
from keras_intraspeech.models.agent.grounded import GroundedBackbone
from keras_intraspeech.models.agent.networks import AgentBackbone
from keras_intraspeech.models.agent.stepwise import StepwiseBackbone
from keras_intraspeech.models.captioner import Captioner, CaptionerBackbone
from keras_intraspeech.models.image_transformer import ImageTransformer, ImageTransformerBackbone
from keras_intraspeech.models.listener import Listener, ListenerBackbone
from keras_intraspeech.models.prior import LanguagePrior, PriorBackbone
from keras_intraspeech.models.program_agent import (
    EndToEndAgent,
    EndToEndBackbone,
    ProgramAgent,
    ProgramAgentBackbone,
)
from keras_intraspeech.models.vqvae import VQVAE, VQVAEBackbone

__all__ = [
    "VQVAE",
    "Agent",
    "AgentBackbone",
    "Captioner",
    "CaptionerBackbone",
    "EndToEndAgent",
    "EndToEndBackbone",
    "GroundedBackbone",
    "ImageTransformer",
    "ImageTransformerBackbone",
    "LanguagePrior",
    "Listener",
    "ListenerBackbone",
    "PriorBackbone",
    "ProgramAgent",
    "ProgramAgentBackbone",
    "StepwiseBackbone",
    "VQVAEBackbone",
]
