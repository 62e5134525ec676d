"""Worlds for agents to live in. Importing this registers them with Gymnasium."""

from collections.abc import Sequence

import gymnasium

gymnasium.register("intraspeech/Toyhouse-v0", "keras_intraspeech.worlds.toyhouse:ToyhouseEnv")
gymnasium.register("intraspeech/BabyAI-v0", "keras_intraspeech.worlds.babyai:BabyAIEnv")
gymnasium.register("intraspeech/Gridcraft-v0", "keras_intraspeech.worlds.gridcraft:GridcraftEnv")

SYNTHETIC = (
    "Toyhouse's captions come from a grammar and its demonstrations from a script. They are not "
    "the paper's human data, so these scores are not directly comparable with the paper's."
)


def world_of(moves: int | None, image_size: Sequence[int] | None) -> str | None:
    """Names the world of ours that an agent of these sizes fits, since no preset records it."""
    worlds: dict[tuple[int, ...], str] = {(9, 72, 96): "toyhouse", (7, 56, 56): "babyai"}
    return worlds.get((moves or 0, *(image_size or ())))
