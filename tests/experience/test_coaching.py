import numpy as np

from keras_intraspeech.experience.coaching import MAX_STEPS, coached_episodes
from keras_intraspeech.worlds.toyhouse import MOVES
from tests.puppets import Fidget


def episodes(plays):
    return list(coached_episodes(Fidget(), range(2**41, 2**41 + 1000), 1500, plays=plays))


def share_of_own_moves(played):
    steps = [step for episode in played for step in episode["steps"][:-1]]
    return np.mean([step["action"]["move"] != step["made_move"] for step in steps])


def test_the_agent_moves_and_the_expert_labels():
    assert 0 < share_of_own_moves(episodes(False)) < 0.15 < 0.3 < share_of_own_moves(episodes(True))


def test_houses_get_chains_of_orders_and_some_start_with_full_hands():
    played = episodes(False)
    assert sum(len(episode["steps"]) - 1 for episode in played) >= 1500
    assert all(len(episode["steps"]) <= MAX_STEPS + 1 for episode in played)
    assert len({episode["episode_id"] for episode in played}) < len(played)
    assert any(MOVES[episode["steps"][0]["action"]["move"]] == "put_down" for episode in played)
