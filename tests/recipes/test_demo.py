import numpy as np

from keras_intraspeech.recipes import demo


class Puppet:
    """Says "white" at once, and describes nothing."""

    @classmethod
    def from_preset(cls, preset):
        return cls()

    def generate(self, images):
        return ["nothing"] * len(images)

    def initial_state(self, count):
        return np.zeros((count, 1))

    def act(self, observations, state, details=False):
        return [{"move": 0, "text": "white", "inner_speech": ""} for _ in observations], state


def test_the_first_success_is_filmed_and_called_that(monkeypatch, tmp_path):
    monkeypatch.setattr(demo, "Agent", Puppet)
    monkeypatch.setattr(demo, "Captioner", Puppet)
    monkeypatch.setattr(demo, "FILMED", [("ask_color", "drum")])
    result = demo.run_demo(tmp_path, 6, "captioner", "speaking", "silent")
    won = [e.seed for e in result.speaking["ask_color", "drum"].episodes if e.success]
    assert len(won) > 1 and won[0] > 0
    picked = f"the first success; {len(won)} of 6 test episodes succeeded"
    assert result.filmed == [demo.Filmed("ask_color", "drum", won[0], True, picked)]
    for sighting, kind in zip(result.captions[-2:], ("drum", "teddy"), strict=True):
        assert any(toy.endswith(kind) for toy in sighting.in_view)
