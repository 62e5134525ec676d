import gymnasium
import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from benchmarks import teaching_shapes as shapes
from keras_intraspeech.data.stickers import with_stickers
from keras_intraspeech.presets.keepsakes import Keepsakes
from keras_intraspeech.workflows.own_agent import trunk_for
from keras_intraspeech.workflows.seeing import augment_for

PAINTS = dict(rose=(230, 30, 30), leaf=(30, 200, 30), sea=(30, 30, 230), sand=(230, 220, 9))
PAINTS |= dict(snow=(250, 250, 250), plum=(150, 30, 200))
KNOWN = list(PAINTS)[:5]


class Shelves(gymnasium.Env):
    """Two tiles of a 5 by 5 grid are painted. Move 0 takes the left one, and move 1 the right."""

    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Dict()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rng, target = self.np_random, (options or {}).get("target")
        names = rng.permutation(KNOWN if options else list(PAINTS))[:2].tolist()
        self.side = int(rng.integers(2))
        names[self.side] = target or names[self.side]
        self.image, self.names = np.zeros((20, 20, 3), np.uint8), names
        for name, row, left in zip(names, 4 * rng.integers(5, size=2), (0, 16), strict=True):
            self.image[row : row + 4, left : left + 4] = PAINTS[name]
        return self._observation(), {}

    def step(self, action):
        return self._observation(), float(action == self.side), True, False, {}

    def expert_action(self):
        return self.side

    def _observation(self):
        return {"image": self.image, "text": f"get the {self.names[self.side]}"}


def captioned(count, target=None):
    env, images, captions = Shelves(), [], []
    for seed in range(count):
        images.append(env.reset(seed=seed, options={"target": target})[0]["image"])
        captions.append("a {} and a {}".format(*env.names))
    return images, captions


def demonstrations(count=300):
    return kis.record_episodes(Shelves(), episodes=count, options={"target": None})


def test_one_call_makes_an_agent_that_a_later_lesson_teaches_a_word(tmp_path):
    first = tmp_path / "first"
    kis.train_agent(Shelves(), iter(demonstrations()), captioned(100), first, steps=200, verbose=0)
    taught = kis.teach(captioned(10, "plum"), first, steps=1, verbose=0)
    before, after = (
        kis.evaluate(agent, Shelves(), 40, options={"target": "plum"}).success_rate
        for agent in (kis.Agent.from_preset(first), taught.agent)
    )
    assert taught.words == ["plum"] and before < 0.8 and after > 0.9

    taught.agent.keepsakes = b""
    lesson = captioned(10, "plum")[0], ["a damson"] * 10
    with pytest.raises(ValueError, match="no frames of its world.*--unlabeled.*env="):
        kis.teach(lesson, taught.agent, verbose=0)
    for source, count in ((dict(env=Shelves()), 500), (dict(unlabeled=captioned(30)[0]), 30)):
        again = kis.teach(lesson, taught.agent, steps=1, verbose=0, **source).agent
        assert "damson" in again.names and len(Keepsakes.unpack(again.keepsakes).scenes) == count


@pytest.mark.parametrize("side", [4, 8, 10, 32])
def test_each_tile_of_a_grid_world_is_one_patch(side):
    rng = np.random.default_rng(0)
    tiles = rng.integers(256, size=(9, side, side, 3), dtype=np.uint8)
    frames = tiles[rng.integers(9, size=(50, 6, 8))].swapaxes(2, 3)
    sizes = trunk_for(frames.reshape(50, 6 * side, 8 * side, 3))
    assert (sizes["strides"], sizes["blocks"]) == ((side,), (0,))


@pytest.mark.parametrize("size, stride", [((72, 96), 8), ((31, 31), 4), ((240, 320), 32)])
def test_other_frames_get_about_eight_patches_across(size, stride):
    frames = np.random.default_rng(0).integers(256, size=(40, *size, 3), dtype=np.uint8)
    assert np.prod(trunk_for(frames)["strides"]) == stride


@pytest.mark.parametrize(
    "episodes, captions, message",
    [
        (0, captioned(4), "no episode"),
        (2, (captioned(4)[0], ["a blob"] * 4), "No instruction uses a name"),
        (2, (captioned(4)[0], ["a rose and a leaf and a sea and a sand"] * 3), "4 images"),
        (2, list(zip(*captioned(4), strict=True)), "two lists"),
    ],
)
def test_bad_material_is_refused(episodes, captions, message):
    with pytest.raises(ValueError, match=message):
        kis.train_agent(Shelves(), demonstrations(2)[:episodes], captions, verbose=0)


def test_its_policy_sees_the_scenery_only_where_no_named_thing_is():
    agent = kis.train_agent(Shelves(), demonstrations(8), captioned(8), steps=1, verbose=0)
    backbone = agent.with_words(["plum"]).backbone
    features = np.ones((3, 25, backbone.trunk.output_dim + 12), np.float32)
    maps = np.zeros((3, 25, 3, 1), np.float32)
    maps[:, 7], features[1, 7, -12:], features[2, 8, -12:] = 1, -3, -3
    inputs = features, maps, np.ones((3, 48), np.float32), np.zeros(3, np.int32)
    plain, named, other = np.array(backbone._summarise(*map(keras.ops.convert_to_tensor, inputs)))
    np.testing.assert_allclose(named, plain, atol=1e-5)
    assert abs(other - plain).max() > 1e-3


def test_the_name_of_an_environment_is_refused():
    with pytest.raises(ValueError, match="gymnasium.make"):
        kis.train_agent("Shelves-v0", demonstrations(2), captioned(4), verbose=0)


def test_each_frame_gets_one_sticker_which_ends_its_caption():
    frames = np.zeros((2, 40, 30, 3), np.uint8)
    pasted, said = with_stickers(frames, ["a", "b"], ["#0", "#1"], 40, 6, np.random.default_rng(0))
    assert not frames.any() and [text[0] for text in said] == ["a", "b"] * 20
    spans = [np.ptp(np.argwhere(frame.any(axis=-1)), axis=0).max() + 1 for frame in pasted]
    assert 5 <= min(spans) < max(spans) <= 12
    assert {text[2:] for text in said} == {"#0", "#1"}


def test_a_world_without_tiles_gets_an_agent_that_keeps_no_stickers_name():
    episodes = kis.record_episodes(shapes.Shapes(), episodes=4)
    captions = shapes.captioned(range(30), [])
    agent = kis.train_agent(shapes.Shapes(), episodes, captions, steps=1, verbose=0)
    assert sorted(agent.names) == sorted(shapes.KNOWN) and agent.backbone.trunk.grid == (8, 8)
    frames = np.repeat(np.uint8([0, 255]), 32)[None, None, :, None] * np.ones((20, 64, 1, 3), "u1")
    assert not augment_for(agent)(frames, np.random.default_rng(0))[:, :, 0].any()
