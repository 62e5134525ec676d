"""Worlds for agents to live in. Importing this registers them with Gymnasium."""

import gymnasium

gymnasium.register(
    "intraspeech/Toyhouse-v0", entry_point="keras_intraspeech.worlds.toyhouse.env:ToyhouseEnv"
)
gymnasium.register("intraspeech/BabyAI-v0", entry_point="keras_intraspeech.worlds.babyai:BabyAIEnv")
gymnasium.register(
    "intraspeech/Gridcraft-v0", entry_point="keras_intraspeech.worlds.gridcraft.env:GridcraftEnv"
)
