"""The grounded design, in a world small enough to learn in seconds."""

import itertools

import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.tokens import END, UNKNOWN
from keras_intraspeech.training import NamingTrainer, SentenceTrainer
from keras_intraspeech.training.agents.episode_batches import Rewording
from tests import tiny

THINGS = {"rose": (230, 30, 30), "leaf": (30, 200, 30), "sea": (30, 30, 230), "sand": (230, 220, 9)}
DEMONSTRATED = ["rose", "leaf"]
TOKENIZER = kis.data.Tokenizer.from_words([*THINGS, "a", "go", "to", "and"])


def picture(left, right):
    """Two striped or plain patches, far enough apart not to be one neighbourhood."""
    image = np.zeros((4, 24, 3), np.uint8)
    for thing, place in ((left, 0), (right, 20)):
        image[:, place : place + 4] = THINGS.get(thing, 0)
        if thing == "zebra":
            image[::2, place : place + 4] = 255
    return image


class Pair(tiny.Doors):
    """Move 0 takes the left thing, and move 1 the right."""

    def reset(self, *, seed=None, options=None):
        self.things = np.random.default_rng(seed).permutation(options["things"]).tolist()
        self.target = seed // 2 % 2
        return self._observation(), {}

    def step(self, action):
        return self._observation(), float(action == self.expert_action()), True, False, {}

    def expert_action(self):
        return {"move": self.target, "text": ""}

    def _observation(self):
        return {"image": picture(*self.things), "text": f"go to a {self.things[self.target]}"}


def fitted(trainer, *data, steps=150, **options):
    trainer.compile(keras.optimizers.Adam(0.01, global_clipnorm=1.0))
    trainer.fit(*data, steps_per_epoch=steps, verbose=0, **options)
    return trainer


def success(agent, *things):
    return kis.evaluate(agent, Pair(), 16, options={"things": things}).success_rate


@pytest.fixture(scope="module")
def agent():
    keras.utils.set_random_seed(0)
    sizes = tiny.SIZES["Captioner"] | dict(image_size=(4, 24), channels=(16,), outlines=True)
    captioner = kis.Captioner.from_tokenizer(TOKENIZER, **sizes)
    pairs = list(itertools.permutations([*THINGS, ""], 2))
    labeled = np.stack([picture(*pair) for pair in pairs]), [" ".join(sorted(p)) for p in pairs]
    fitted(NamingTrainer(captioner), *labeled, steps=400, batch_size=20)
    fitted(SentenceTrainer(captioner), *labeled, batch_size=20)
    small = dict(sequence_length=8, text_dim=8, num_heads=1, scene_dim=8, memory_dim=16)
    names = TOKENIZER.encode(THINGS, 2)[:, 0]
    agent = kis.Agent.from_captioner(captioner, num_moves=3, names=names, **small)
    agent.backbone.speech.trainable = False
    episodes = kis.record_episodes(Pair(), episodes=64, options={"things": DEMONSTRATED})
    fitted(kis.AgentTrainer(agent, unroll_length=4), episodes, steps=300)
    agent.backbone.speech.trainable = True
    return agent


def test_it_acts_on_things_that_it_has_only_spoken_of(agent):
    assert agent.names == sorted(THINGS)
    assert success(agent, *DEMONSTRATED) == success(agent, "sea", "sand") == 1


def test_training_without_names_is_warned_of(agent):
    nameless = kis.Agent.from_captioner(
        agent.as_captioner(), num_moves=3, sequence_length=8, names=[]
    )
    episodes = kis.record_episodes(Pair(), episodes=2, options={"things": DEMONSTRATED})
    with pytest.warns(UserWarning, match="has no names"):
        kis.AgentTrainer(nameless).fit(episodes, epochs=0)


def test_capitals_and_punctuation_change_nothing(agent):
    image = picture("sea", "sand")
    texts = "go to a sea", "Go to a SEA!", "go, to  a “sea”...", "go to a sand"
    actions, _ = agent.act(
        [{"image": image, "text": t} for t in texts], agent.initial_state(4), True
    )
    for action in actions[1:3]:
        np.testing.assert_allclose(action["logits"], actions[0]["logits"], atol=1e-5)
    assert [action["move"] for action in actions] == [0, 0, 0, 1]


def test_it_gives_its_inner_speech_and_its_map(agent):
    seen = {"image": picture("sand", "sea"), "text": "go to a sea"}
    (action,), _ = agent.act([seen], agent.initial_state(1), details=True)
    assert (action["inner_speech"], action["text"]) == ("sand sea", "")
    assert action["match_map"].shape == (2, 1, 6)
    assert action["match_map"].sum(axis=0).argmax() == 5


def test_a_new_instruction_empties_the_memory(agent):
    first, second = ({"image": picture("sea", "rose"), "text": t} for t in ("go", "go to a sea"))
    empty = agent.initial_state(1)
    fresh = agent.act([second], empty)[1]
    np.testing.assert_array_equal(agent.act([second], agent.act([first], empty)[1])[1], fresh)
    assert not np.allclose(agent.act([second], fresh)[1], fresh)


def test_more_words_leave_its_acts_as_they_were(agent):
    grown = agent.with_words(["zebra", "ёж"])
    assert [grown.preprocessor.tokenizer.count(word) for word in ("zebra", "ёж")] == [1, 1]
    seen = [{"image": picture("sea", "rose"), "text": "go to a rose"}]
    before, after = (a.act(seen, a.initial_state(1), True)[0][0] for a in (agent, grown))
    np.testing.assert_allclose(after["logits"], before["logits"], atol=1e-4)
    assert after["inner_speech"] == before["inner_speech"]


def test_a_lesson_teaches_a_word_to_a_policy_that_is_not_trained(agent):
    shown = [
        picture(*pair) for thing in THINGS for pair in itertools.permutations([thing, "zebra"])
    ]
    others = [picture(*pair) for pair in itertools.permutations(THINGS, 2)]
    assert success(agent.with_words(["zebra"]), "zebra", "sea") < 1
    pupil = kis.teach((shown, ["a zebra"] * 8), agent, None, others, steps=1, verbose=0).agent
    assert success(pupil, "zebra", "sea") == success(pupil, "sand", "rose") == 1
    assert not tiny.changed(*(a.backbone.policy_head.get_weights() for a in (agent, pupil)))


@pytest.mark.slow
def test_a_preset_and_a_keras_file_keep_its_names_and_keepsakes(agent, tmp_path):
    copy = agent.with_words([])
    np.savez(tmp_path / "kept.npz", frames=np.zeros((1, 4, 8, 3), np.uint8))
    copy.keepsakes = (tmp_path / "kept.npz").read_bytes()
    copy.save_to_preset(tmp_path / "preset")
    copy.save(tmp_path / "agent.keras")
    for loaded in (
        kis.Agent.from_preset(tmp_path / "preset"),
        keras.saving.load_model(tmp_path / "agent.keras"),
    ):
        assert (loaded.names, loaded.keepsakes) == (agent.names, copy.keepsakes)
        assert success(loaded, "sea", "sand") == 1


def test_rewording_hides_every_name_and_loses_none():
    texts = TOKENIZER.encode(["go to a rose and a leaf", "go to a sea"] * 100, 9)
    names = TOKENIZER.encode(THINGS, 2)[:, 0]
    changed = Rewording(texts, names, TOKENIZER.vocabulary_size)(texts, np.random.default_rng(0))
    is_name = np.isin(changed["texts"], names)
    np.testing.assert_array_equal(changed["texts"][is_name], texts[np.isin(texts, names)])
    np.testing.assert_array_equal(changed["heard_texts"] == UNKNOWN, is_name)
    assert set((changed["texts"] == END).sum(axis=1)) == {1}
    assert len(np.unique(changed["texts"], axis=0)) > 50


@pytest.mark.slow
def test_the_reference_loss_alone_finds_the_name(agent):
    def attention_on_name(model):
        return float(np.array(model.backbone.reader.read(tokens)[1])[0, 0, 3])

    sizes = dict(sequence_length=8, text_dim=8, num_heads=1, scene_dim=8, memory_dim=16)
    names = agent.backbone.config["names"]
    fresh = kis.Agent.from_captioner(agent.as_captioner(), num_moves=3, names=names, **sizes)
    fresh.backbone.speech.trainable = False
    tokens = fresh.preprocessor.text(["go to a sea"])
    episodes = kis.record_episodes(Pair(), episodes=8, options={"things": DEMONSTRATED})
    assert attention_on_name(fresh) < 0.5
    trainer = kis.AgentTrainer(fresh, cloning_weight=0, reference_weight=1, unroll_length=4)
    fitted(trainer, episodes, steps=100)
    assert attention_on_name(fresh) > 0.9
