"""Agents that learn to act on new objects by learning to talk about them.

Every export is imported on first use, so `keras_intraspeech.worlds` loads no Keras.
"""

import lazy_loader

from keras_intraspeech import startup

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

startup.prepare()
