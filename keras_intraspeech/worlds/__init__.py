"""Worlds for agents to live in. Importing this registers them with Gymnasium."""

import gymnasium

gymnasium.register("intraspeech/Toyhouse-v0", "keras_intraspeech.worlds.toyhouse:ToyhouseEnv")
gymnasium.register("intraspeech/BabyAI-v0", "keras_intraspeech.worlds.babyai:BabyAIEnv")
gymnasium.register("intraspeech/Gridcraft-v0", "keras_intraspeech.worlds.gridcraft:GridcraftEnv")

SYNTHETIC = (
    "Toyhouse's captions come from a grammar and its demonstrations from a script. They are not "
    "the paper's human data, so these scores are not directly comparable with the paper's."
)
