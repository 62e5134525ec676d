"""Worlds turned into frames, captions, demonstrations, films and scores."""

from keras_intraspeech.experience.demonstrations import record_episodes, stream_episodes
from keras_intraspeech.experience.play import evaluate
from keras_intraspeech.experience.seeds import world_seeds

__all__ = ["evaluate", "record_episodes", "stream_episodes", "world_seeds"]
