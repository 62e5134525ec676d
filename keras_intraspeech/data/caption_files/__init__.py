"""Caption files as people keep them: reading, checking and writing them. This loads no Keras."""
