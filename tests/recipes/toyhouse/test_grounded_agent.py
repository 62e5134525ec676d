"""`agent_toyhouse`'s recipe at a tiny size, and teaching the shipped agent."""

import json
from dataclasses import replace

import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech import recipes
from keras_intraspeech.experience.frames import frames_showing, stack
from keras_intraspeech.recipes.toyhouse import grounded_agent
from keras_intraspeech.worlds.toyhouse import GOALS, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.strangers import random_toys
from tests import tiny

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


def test_a_run_pauses_between_rounds_resumes_and_writes_its_card(tmp_path, monkeypatch):
    def train(**options):
        return recipes.train("agent_toyhouse", tmp_path, overrides=TINY, verbose=0, **options)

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


def lesson(name, seed):
    (toy,) = random_toys(np.random.default_rng(seed), 1)
    env = ToyhouseEnv(extra_objects=[replace(toy, name=name)])
    return stack(frames_showing(env, name, range(100)), 4)


def test_teaching_changes_only_speech_and_a_second_lesson_rehearses_the_first():
    pupil = kis.Agent.from_preset("agent_toyhouse")
    before = pupil.backbone.get_weights()
    first = kis.teach(lesson("zorp", 0), pupil, steps=1, verbose=0)
    second = kis.teach(lesson("blicket", 1), first.agent, steps=1, verbose=0)
    assert (first.words, second.words) == (["zorp"], ["blicket"])
    assert second.agent.names == sorted([*pupil.names, "zorp", "blicket"])
    assert 0 < len(first.agent.keepsakes) < len(second.agent.keepsakes)
    assert not tiny.changed(before, pupil.backbone.get_weights())
    old, new = pupil.backbone, second.agent.backbone
    assert tiny.changed(old.trunk.get_weights(), new.trunk.get_weights())
    assert not tiny.changed(old.memory.get_weights(), new.memory.get_weights())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(lesson=([], ["a zorp"])), "0 images but 1 captions"),
        (dict(lesson=(["a.png"] * 50_001, ["a zorp"] * 50_001)), "at most 50,000"),
        (dict(lesson=([], []), steps=0), "at least 1"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        kis.teach(**options)
