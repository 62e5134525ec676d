"""Worlds turned into data: frames, captions and demonstrations."""

from keras_intraspeech.experience.demonstrations import record_episodes, stream_episodes
from keras_intraspeech.experience.seeds import world_seeds

__all__ = ["record_episodes", "stream_episodes", "world_seeds"]
