from contextlib import nullcontext

import numpy as np

from keras_intraspeech.workflows import demo


class Puppet:
    """Says "white" at once, and describes nothing."""

    @classmethod
    def from_preset(cls, preset):
        puppet = cls()
        puppet.is_grounded = preset == "grounded"
        return puppet

    def initial_state(self, count):
        return np.zeros((count, 1))

    def act(self, observations, state, details=False):
        action = {"move": 0, "text": "white", "inner_speech": "", "match_map": None}
        return [action] * len(observations), state


def test_the_first_seeds_are_filmed_though_later_ones_went_better(monkeypatch, tmp_path):
    asking, putting = demo.Order("ask_color", "drum"), demo.Order("put_on", "drum", "teddy")
    monkeypatch.setattr(demo, "Agent", Puppet)
    monkeypatch.setattr(demo, "ORDERS", [asking, putting])
    monkeypatch.setattr(demo, "FILMED", [asking, putting])
    monkeypatch.setattr("keras_intraspeech.worlds.toyhouse.env.STEPS_PER_ROOM", 2)
    agents = {"ours": "grounded", "theirs": "paper"}
    scores, filmed = demo.run_demo(tmp_path / "a.gif", 6, agents, lambda *_: nullcontext(list))
    assert scores[asking]["ours"].success.hits > 0
    assert filmed == [demo.Filmed(asking, 0, False), demo.Filmed(putting, 1, False)]
    assert [list(each) for each in scores.values()] == [["ours", "theirs"], ["ours"]]
    assert scores[putting]["ours"].episodes[0].info["destination"] == "teddy"
