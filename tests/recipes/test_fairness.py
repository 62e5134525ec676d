"""An audit of what the recipes really feed to their trainers."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.experience import guiding, variety
from keras_intraspeech.experience.frames import FrameFolder
from keras_intraspeech.experience.seeds import SPLITS
from keras_intraspeech.recipes import settings as held_out
from keras_intraspeech.recipes.settings import with_overrides
from keras_intraspeech.recipes.toyhouse import grounded_agent, paper_agent, speech
from keras_intraspeech.recipes.toyhouse.speech_data import draw_labels
from keras_intraspeech.worlds.toyhouse import HELD_OUT, ToyhouseEnv
from tests.puppets import Fidget

BOTH_PAIRS = {*HELD_OUT, "pear", "rocket"}


class Witness(ToyhouseEnv):
    """Notes every seed, every toy that is acted on, and what each picture shows."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.seeds, self.acted_on, self.shown = [], set(), {}

    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        result = super().reset(seed=seed, options=options)
        if options and "present" in options:
            self.note_world()
        return self._noted(result)

    def step(self, action):
        return self._noted(super().step(action))

    def note_world(self):
        """A guide moves in the world itself, with no call to `step`."""
        act = self.world.act

        def noted(*arguments):
            event = act(*arguments)
            toys = event.grabbed, event.released, event.stopped_at
            self.acted_on |= {toy.kind for toy in toys if toy}
            return event

        self.world.act = noted

    def instruct(self, *arguments, **options):
        return self._noted(super().instruct(*arguments, **options))

    def wander(self, *kinds):
        return self._noted(super().wander(*kinds))

    def _noted(self, result):
        observation, info = result[0], result[-1]
        held = [thing["kind"] for thing in info["objects"] if thing["id"] == info["held"]]
        # A toy that is left by its own destination may happen to be near another too.
        keys = "target", "destination", "chosen", *["chosen_destination"] * (not info["success"])
        named = (info[key] for key in keys)
        self.acted_on |= {*named, *held} - {None}
        visible = {thing["kind"] for thing in info["objects"] if thing["pixels"]}
        self.shown[observation["image"].tobytes()] = visible
        return result


def audit_demonstrations(env, **changes):
    """Returns the kinds that were spoken of or acted on, and those that were seen."""
    settings = replace(paper_agent.SETTINGS["agent_toyhouse_paper"], episodes=300, **changes)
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


def test_held_out_toys_are_demonstrated_only_on_request():
    used, _ = audit_demonstrations(Witness(), demonstrated="all")
    assert used >= set(HELD_OUT)


@pytest.fixture
def witnesses(monkeypatch):
    """Every environment that the grounded agent's recipe makes."""
    made = []

    def witness(*arguments, **options):
        made.append(Witness(*arguments, **options))
        return made[-1]

    for module in (variety, held_out):
        monkeypatch.setattr(module, "ToyhouseEnv", witness)
    return made


@pytest.fixture(params=["stepwise", "grounded"])
def fidget(request, monkeypatch):
    monkeypatch.setattr(guiding, "Monologue", lambda agent: agent)
    return Fidget(request.param == "stepwise")


@pytest.mark.parametrize("index", [0, 1])
def test_coaching_lets_not_even_a_fidget_touch_a_held_out_toy(witnesses, fidget, index):
    settings, words = grounded_agent.Settings(round_frames=6000), set()
    for episode in grounded_agent.round_episodes(fidget, settings, 0, index):
        for step in episode["steps"]:
            assert set(step["observation"]) == {"image", "text"}
            words.update(f"{step['observation']['text']} {step['action']['text']}".split())
    assert not words.union(*(env.acted_on for env in witnesses)) & BOTH_PAIRS
    assert all(seed in SPLITS["train"] for env in witnesses for seed in env.seeds)
    assert words >= {"lift", "put", "hand", "color", "count", "yes", "no"}
    assert BOTH_PAIRS < set().union(*(s for env in witnesses for s in env.shown.values()))


def test_the_grounded_agents_captions_keep_to_their_budgets(witnesses):
    images, captions = grounded_agent.labeled_frames(grounded_agent.Settings(captions=500), 0)
    shown = {image: kinds for env in witnesses for image, kinds in env.shown.items()}
    assert held_out_captions(images, captions, shown, BOTH_PAIRS) == dict.fromkeys(BOTH_PAIRS, 150)
    assert all(seed in SPLITS["train"] for env in witnesses for seed in env.seeds)


def held_out_captions(images, captions, shown, kinds=HELD_OUT):
    """Counts the captions of each held-out toy, which must be those whose frame shows it."""
    counts = Counter()
    for image, caption in {(i.tobytes(), c) for i, c in zip(images, captions, strict=True)}:
        named = set(caption.split()) & set(kinds)
        assert named == shown[image] & set(kinds)
        counts.update(named)
    return counts


def test_labeled_frames_keep_to_their_budgets():
    shipped = speech.SETTINGS["captioner_toyhouse"]
    assert shipped.captions + len(HELD_OUT) * shipped.held_out_captions <= 30_000
    env = Witness()
    images, captions = draw_labels(env, replace(shipped, captions=500), seed=0).repeating(2)
    assert held_out_captions(images, captions, env.shown) == dict.fromkeys(HELD_OUT, 150)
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
    images, _ = draw_labels(ToyhouseEnv(), settings, 0).repeating(1)
    trained_on = {image.tobytes() for image in images}
    for name, show in (("any", []), ("drums", ["drum"])):
        FrameFolder(ToyhouseEnv(), tmp_path / name, 2, show).write()
    rendered = {kis.data.read_image(path).tobytes() for path in tmp_path.glob("*/*.png")}
    assert len(rendered) == 4
    assert not rendered & trained_on


def test_other_kinds_can_be_held_out(witnesses, fidget, tmp_path):
    changes = {"held_out": "Duck, bus", "round_frames": 3000, "captions": 100}
    settings = with_overrides(grounded_agent.Settings(), changes)
    list(grounded_agent.round_episodes(fidget, settings, 0, 0))
    acted_on = set().union(*(env.acted_on for env in witnesses))
    assert acted_on & set(HELD_OUT) and not acted_on & {"duck", "bus"}
    _, captions = grounded_agent.labeled_frames(replace(settings, held_out_captions=0), 0)
    assert not {"duck", "bus"} & set(" ".join(captions).split())
    with pytest.raises(ValueError, match="had captions of the duck"):
        kis.recipes.train("agent_toyhouse_paper", tmp_path, overrides={"held_out": ["duck"]})
