import keras
import numpy as np
import pytest
from keras import ops

import keras_intraspeech as kis
from tests import tiny

EPISODES = tiny.demonstrations(128)
SMALL = dict(unroll_length=4, caption_frames=8, matching_frames=16)


def success(agent):
    plays = (kis.evaluate(agent, tiny.Doors(), 64, options={"task": t}) for t in ("go", "ask"))
    return [play.success_rate for play in plays]


@pytest.mark.slow
def test_it_clones_a_task_that_needs_memory_and_fails_when_blindfolded():
    agent = tiny.model("Agent")
    trainer = kis.AgentTrainer(agent, **SMALL)
    trainer.compile(keras.optimizers.Adam(0.01, global_clipnorm=1.0))
    rewind, options = tiny.rewinder(trainer), dict(batch_size=16, steps_per_epoch=250, verbose=0)
    figures = trainer.fit(EPISODES, **options).history
    assert not {"caption_loss", "matching_loss"} & set(figures)
    assert success(agent) == [1, 1]

    blind = tiny.demonstrations(128)
    for episode in blind:
        episode["steps"][0]["observation"]["image"][:] = 0
    rewind()
    trainer.fit(blind, **options)
    assert max(success(agent)) < 0.75


def looking_at(images):
    """Episodes whose moves and instructions say nothing of what they show."""
    steps = [{"observation": {"image": image, "text": "go"}, "action": 0} for image in images]
    return [{"steps": steps[start : start + 2]} for start in range(0, len(steps), 2)]


@pytest.mark.slow
def test_narration_teaches_it_to_speak_through_a_frozen_trunk():
    captioner = tiny.trained("Captioner")
    agent = tiny.model("Agent", fusion="joint", image_size=(8, 12))
    agent.backbone.trunk.set_weights(captioner.backbone.trunk.get_weights())
    agent.backbone.trunk.trainable = False
    frozen = captioner.get_weights() + agent.backbone.trunk.get_weights()

    def second_move(batch, outputs):
        return -10 * ops.mean(ops.log_softmax(outputs["move_logits"])[..., 1])

    trainer = kis.AgentTrainer(
        agent, captioner, caption_weight=1.0, extra_losses={"second_move": second_move}, **SMALL
    )
    trainer.compile(keras.optimizers.Adam(0.01, global_clipnorm=1.0))
    episodes = looking_at(tiny.pictures(128)[0])
    figures = trainer.fit(episodes, batch_size=4, steps_per_epoch=100, epochs=3, verbose=0).history

    images, captions = tiny.pictures(4, seed=5)
    observations = [{"image": image, "text": "go"} for image in images]
    actions, _ = agent.act(observations, agent.initial_state(4), details=True)
    assert [action["inner_speech"] for action in actions] == captions
    assert [(action["move"], action["text"]) for action in actions] == [(1, "")] * 4
    assert figures["matching_loss"][-1] < 0.9 * figures["matching_loss"][0]
    assert figures["second_move"][-1] < figures["second_move"][0]
    assert not tiny.changed(frozen, captioner.get_weights() + agent.backbone.trunk.get_weights())


def objective(trainer, episodes):
    trainer.compile("sgd")
    return trainer.evaluate(episodes, return_dict=True, verbose=0)


@pytest.mark.parametrize(("caption", "matching"), [(0, 3), (0.5, 0)])
def test_each_speech_loss_can_be_switched_off(caption, matching):
    weights = dict(cloning=2, caption=caption, matching=matching)
    options = {f"{name}_weight": weight for name, weight in weights.items()}
    trainer = kis.AgentTrainer(tiny.model("Agent"), tiny.trained("Captioner"), **options, **SMALL)
    figures = objective(trainer, EPISODES[:4])
    terms = {name: figures[f"{name}_loss"] for name in weights if f"{name}_loss" in figures}
    assert set(terms) == {name for name in weights if weights[name]}
    assert figures["loss"] == pytest.approx(sum(weights[n] * terms[n] for n in terms), rel=1e-5)


def test_cached_features_give_the_loss_that_pixels_do():
    agent = tiny.model("Agent")
    trainer = kis.AgentTrainer(agent, **SMALL)
    pixels = trainer.narrate(EPISODES[:4])
    agent.backbone.trunk.trainable = False
    features = trainer.narrate(EPISODES[:4])
    assert (pixels.frames[0].dtype, features.frames[0].dtype) == (np.uint8, np.float16)
    assert objective(trainer, features) == pytest.approx(objective(trainer, pixels), rel=1e-3)


@pytest.mark.parametrize("fusion", ["cross", "joint"])
def test_acting_step_by_step_agrees_with_the_packed_unroll(fusion):
    agent = tiny.model("Agent", fusion=fusion, memory_layers=2)
    probe = np.random.default_rng(0).normal(size=3).astype(np.float32)

    def checksum(batch, outputs):
        values = ops.sum(outputs["move_logits"] * probe, axis=-1)
        return ops.sum(ops.square(values) * ops.cast(batch["mask"], "float32"))

    def stepped(episodes):
        state, total = agent.initial_state(len(episodes)), 0
        for time in range(2):
            observations = [episode["steps"][time]["observation"] for episode in episodes]
            actions, state = agent.act(observations, state, details=True)
            total += sum((action["logits"] @ probe) ** 2 for action in actions)
        return total

    trainer = kis.AgentTrainer(agent, extra_losses={"checksum": checksum}, unroll_length=5)
    trainer.compile("sgd")
    # The second set's texts are shorter, so its batches have another shape.
    for episodes in (EPISODES[:5], EPISODES[1:7:2])[: 1 + (fusion == "joint")]:
        figures = trainer.evaluate(episodes, return_dict=True, verbose=0)
        assert figures["checksum"] == pytest.approx(stepped(episodes), rel=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [(dict(caption_weight=-1), "negative"), (dict(extra_losses={"loss": None}), "'loss' is taken")],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        kis.AgentTrainer(tiny.model("Agent"), **options)


@pytest.mark.parametrize("alone", [True, False], ids=["Agent", "AgentTrainer"])
def test_bad_episodes_are_named(alone):
    agent = tiny.model("Agent", num_moves=2)
    learner = agent if alone else kis.AgentTrainer(agent)
    with pytest.raises(ValueError, match="Episode 0 has a move outside the agent's 0 to 1"):
        learner.fit(EPISODES)
    with pytest.raises(ValueError, match="Episode 1 has a move outside"):
        learner.fit([{"steps": []}, *EPISODES])
    with pytest.raises(ValueError, match="no episode"):
        learner.fit([])
