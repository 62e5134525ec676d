"""The web page of `intraspeech play`. It needs the `play` extra."""

from keras_intraspeech.playground.page import build_page, start_playground

__all__ = ["build_page", "start_playground"]
