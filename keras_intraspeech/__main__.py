"""`python -m keras_intraspeech` is the `intraspeech` command."""

from keras_intraspeech.cli import main

if __name__ == "__main__":
    main()
