"""The built-in presets, one folder each; installed as `keras_intraspeech_weights`."""
