"""Gridcraft: the Program Guided Agent's world of wood, iron, gold, a river and a merchant."""

from keras_intraspeech.worlds.gridcraft.env import GridcraftEnv
from keras_intraspeech.worlds.gridcraft.rules import ACTIONS, ITEMS, LANDMARKS, SUBTASKS
from keras_intraspeech.worlds.gridcraft.worlds import Worlds

__all__ = ["ACTIONS", "ITEMS", "LANDMARKS", "SUBTASKS", "GridcraftEnv", "Worlds"]
