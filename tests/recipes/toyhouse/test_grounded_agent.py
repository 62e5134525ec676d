"""`agent_toyhouse`'s recipe at a tiny size."""

import json

import pytest

import keras_intraspeech as kis
from keras_intraspeech import recipes
from keras_intraspeech.recipes.toyhouse import grounded_agent
from keras_intraspeech.worlds.toyhouse import GOALS

TINY = dict(
    captions=40,
    held_out_captions=0,
    naming_steps=0,
    sentence_steps=0,
    rounds=3,
    kept_rounds=2,
    round_frames=20,
    steps=3,
    batch_size=1,
    scored_episodes=1,
)


@pytest.mark.parametrize("pauses", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_run_goes_through_its_rounds_and_writes_its_card(tmp_path, monkeypatch, pauses):
    def train(**options):
        return recipes.train("agent_toyhouse", tmp_path, overrides=TINY, verbose=0, **options)

    if pauses:
        assert not train(max_minutes=0).finished
        assert [path.name for path in tmp_path.glob("run/*.npz")] == ["round_0.npz"]
    measure = grounded_agent.measure

    def briefly(*arguments):
        monkeypatch.setattr("keras_intraspeech.worlds.toyhouse.env.STEPS_PER_ROOM", 1)
        return measure(*arguments)

    monkeypatch.setattr(grounded_agent, "measure", briefly)
    scores = json.loads(json.dumps(train().scores))
    assert list(scores["teddy"]) == list(GOALS)
    assert "| `ask_count` | 0.25 |" in (tmp_path / "README.md").read_text()
    assert {"drum", "teddy"} < set(kis.Agent.from_preset(tmp_path).names)
    assert not list(tmp_path.glob("run/*.npz"))
