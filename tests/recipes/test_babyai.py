"""An audit of `agent_babyai`'s data, and its recipe through the `babyai` study."""

from dataclasses import replace

import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech import studies
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.babyai import demonstrations
from keras_intraspeech.experience.seeds import SPLITS
from keras_intraspeech.recipes import babyai
from keras_intraspeech.worlds.babyai import HELD_OUT, BabyAIEnv


class Witness(BabyAIEnv):
    """Notes the colours that each frame shows, and those that each episode wants or holds."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.shown, self.used = {}, {}

    def reset(self, *, seed=None, options=None):
        assert seed in SPLITS["train"]
        result = super().reset(seed=seed, options=options)
        self.shown[result[0]["image"].tobytes()] = {color for color, _ in self.in_view()}
        self.used[seed] = self.now = {thing.color for thing in self.level.instrs.desc.obj_set}
        return result

    def step(self, action):
        result = super().step(action)
        self.now.update(thing.color for thing in [self.level.carrying] if thing)
        return result


@pytest.mark.parametrize("held_out", [HELD_OUT, ("red",)])
def test_held_out_colours_are_only_seen_in_passing(held_out):
    env, used = Witness(held_out), set()
    for episode in demonstrations(env, world_seeds("train")[:150], 0.1):
        used |= {
            *env.used[episode["episode_id"]],
            *episode["steps"][0]["observation"]["text"].split(),
        }
    assert "blue" in used and not used & {*held_out}
    assert set().union(*env.shown.values()) > {*held_out}


def test_captions_keep_to_their_budgets():
    env = Witness()
    images, captions = babyai.labeled_frames(env, babyai.Settings(captions=100), 0)
    for image, caption in zip(images, captions, strict=True):
        assert {*caption.split()} & {*HELD_OUT} == env.shown[image.tobytes()] & {*HELD_OUT}
    assert [sum(color in caption for caption in captions) for color in HELD_OUT] == [150, 150]


@pytest.mark.parametrize("each", [pytest.param(0, marks=pytest.mark.slow), 2])
def test_the_study_trains_and_scores_an_agent_that_never_hears_those_colours(tmp_path, each):
    study = studies.find_study("babyai", quick=True)
    small = dict(
        naming_steps=int(not each), sentence_steps=0, episodes=4, steps=1, scored_episodes=1
    )
    arm = replace(study.arms["speech"], settings=dict(small, captions=20, held_out_captions=each))
    progress = studies.run_study(replace(study, arms={"speech": arm}), tmp_path, verbose=0)
    assert progress.results["complete"] and len(progress.results["arms"]["speech"]) == 6
    agent = kis.Agent.from_preset(tmp_path / "runs/babyai/speech/0/preset")
    assert {"purple", "yellow", "ball"} <= {*agent.names}
    assert agent.preprocessor.tokenizer.with_words(["door"]).stop_words == ["a", "and", "nothing"]
    episodes = demonstrations(BabyAIEnv(), world_seeds("train")[:30], 0)
    batches = kis.AgentTrainer(agent).prepare(episodes, None, 8)
    texts = [batches.batch(step)["texts"] for step in range(100)]
    heard = " ".join(agent.preprocessor.tokenizer.decode(np.concatenate(texts)))
    assert "blue" in heard and not any(color in heard for color in HELD_OUT)
