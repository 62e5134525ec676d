"""`agent_toyhouse`'s recipe at a tiny size."""

import json

import pytest

import keras_intraspeech as kis
from keras_intraspeech import recipes
from keras_intraspeech.recipes.toyhouse import grounded_agent
from keras_intraspeech.recipes.toyhouse.stepwise_agent import PEOPLE_FILE, peoples_wordings
from keras_intraspeech.worlds.toyhouse import GOALS

TINY = dict(
    people="none",
    orders=64,
    restating_steps=1,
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
    assert scores["orders"]["drum"]["colors"]["count"] == 1
    assert "| `ask_count` | 0.25 |" in (tmp_path / "README.md").read_text()
    assert {"drum", "teddy"} < set(kis.Agent.from_preset(tmp_path).names)
    assert not list(tmp_path.glob("run/*.npz"))


def test_a_wording_is_never_both_trained_on_and_scored(tmp_path, monkeypatch):
    monkeypatch.setenv("INTRASPEECH_DATA", str(tmp_path))
    with pytest.raises(ValueError, match="orders.csv.*people=none"):
        peoples_wordings(False)
    texts = [f"lift {'very ' * count}big {{toy}}" for count in range(30)]
    rows = [f"lift,{form},1" for text in texts for form in (text, f"{text.capitalize()}.")]
    (path := tmp_path / PEOPLE_FILE).parent.mkdir()
    path.write_text("\n".join(["task;order;times", *rows]))
    with pytest.raises(ValueError, match="the columns task and order"):
        peoples_wordings(False)
    path.write_text("\n".join(["task,order,times", *rows]))
    trained, scored = ({t.lower().strip(".") for t in peoples_wordings(s)["lift"]} for s in (0, 1))
    assert not trained & scored and trained | scored == set(texts)
