"""The `intraspeech` command: argument parsing and printing only.

A command imports what it needs when it runs, so that `--help` answers at once.
"""

from keras_intraspeech.cli.app import main

__all__ = ["main"]
