"""An audit of what the recipes really feed to their trainers."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.experience.folders import FrameFolder
from keras_intraspeech.experience.seeds import SPLITS
from keras_intraspeech.recipes import paper_agent, speech
from keras_intraspeech.worlds.toyhouse import HELD_OUT, ToyhouseEnv


class Witness(ToyhouseEnv):
    """Notes every seed, every toy that is acted on, and what each picture shows."""

    def __init__(self, **options):
        super().__init__(**options)
        self.seeds, self.acted_on, self.shown = [], set(), {}

    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        return self._noted(super().reset(seed=seed, options=options))

    def step(self, action):
        return self._noted(super().step(action))

    def wander(self):
        return self._noted(super().wander())

    def _noted(self, result):
        observation, info = result[0], result[-1]
        held = [thing["kind"] for thing in info["objects"] if thing["id"] == info["held"]]
        self.acted_on |= {info["target"], info["chosen"], *held} - {None}
        visible = {thing["kind"] for thing in info["objects"] if thing["pixels"]}
        self.shown[observation["image"].tobytes()] = visible
        return result


def audit_demonstrations(env):
    """Returns the kinds that were spoken of or acted on, and those that were seen."""
    settings = replace(paper_agent.SETTINGS["agent_toyhouse_paper"], episodes=300)
    words = set()
    for episode in paper_agent.demonstrations(env, settings, seed=0):
        for step in episode["steps"]:
            assert set(step["observation"]) == {"image", "text"}
            words.update(f"{step['observation']['text']} {step['action']['text']}".split())
    assert all(seed in SPLITS["train"] for seed in env.seeds)
    return words | env.acted_on, set().union(*env.shown.values())


def test_held_out_toys_are_only_seen_in_passing():
    used, seen = audit_demonstrations(Witness())
    assert not used & set(HELD_OUT)
    assert seen >= set(HELD_OUT)


def test_the_audit_notices_when_nothing_is_held_out():
    used, _ = audit_demonstrations(Witness(held_out=()))
    assert used >= set(HELD_OUT)


def test_labeled_frames_keep_to_their_budgets():
    shipped = speech.SETTINGS["captioner_toyhouse"]
    assert shipped.captions + len(HELD_OUT) * shipped.held_out_captions <= 30_000
    env = Witness()
    images, captions = speech.labeled_frames(env, replace(shipped, captions=500), seed=0)
    counts = Counter()
    for image, caption in {(i.tobytes(), c) for i, c in zip(images, captions, strict=True)}:
        named = set(caption.split()) & set(HELD_OUT)
        assert named == env.shown[image] & set(HELD_OUT)
        counts.update(named)
    assert counts == dict.fromkeys(HELD_OUT, 150)
    assert all(seed in SPLITS["train"] for seed in env.seeds)


@pytest.mark.parametrize("weights", [(0.1, 1.0), (0.0, 0.0)])
def test_narration_comes_from_the_captioner_alone(weights, monkeypatch):
    monkeypatch.setattr(ToyhouseEnv, "caption", None)
    captioner = kis.Captioner.from_preset("captioner_toyhouse")
    monkeypatch.setattr(kis.Captioner, "sample", lambda _, images, rng: ["a pear"] * len(images))
    agent = kis.Agent.from_preset("agent_toyhouse_paper", load_weights=False)
    trainer = kis.AgentTrainer(
        agent, captioner, caption_weight=weights[0], matching_weight=weights[1]
    )
    settings = replace(paper_agent.SETTINGS["agent_toyhouse_paper"], episodes=3)
    narrated = trainer.narrate(paper_agent.demonstrations(ToyhouseEnv(), settings, seed=0))
    if any(weights):
        assert set(agent.preprocessor.tokenizer.decode(narrated.captions)) == {"a pear"}
    else:
        assert narrated.captions is None
    assert {frame.dtype for frame in narrated.frames} == {np.dtype(np.uint8)}


def test_rendered_frames_are_not_the_recipes_own(tmp_path):
    settings = replace(speech.SETTINGS["captioner_toyhouse"], captions=4, held_out_captions=2)
    trained_on = {image.tobytes() for image in speech.labeled_frames(ToyhouseEnv(), settings, 0)[0]}
    for name, show in (("any", []), ("drums", ["drum"])):
        FrameFolder(ToyhouseEnv(), tmp_path / name, 2, show).write()
    rendered = {kis.data.read_image(path).tobytes() for path in tmp_path.glob("*/*.png")}
    assert len(rendered) == 4
    assert not rendered & trained_on
