import math
import re

import numpy as np
import pytest

from keras_intraspeech.worlds.toyhouse import COLORS, HELD_OUT, KINDS, ToyhouseEnv, vocabulary

ROCK = {
    "name": "ore",
    "parts": [{"shape": "box", "center": [0, 0.5, 0], "size": [1, 1, 1], "color": [90, 90, 90]}],
}


def frames(env, houses=60):
    for seed in range(houses):
        env.reset(seed=seed, options={"task": "free"})
        for _ in range(25):
            yield env.wander()[1]


def test_captions_are_true():
    env, rng = ToyhouseEnv(rooms=2), np.random.default_rng(0)
    claims = {"pair": 0, "support": 0, "near": 0, "held": 0}
    noun = rf"an? (?:({'|'.join(COLORS)}) )?({'|'.join(KINDS)})\b"

    def meant(color, kind):
        shown = [toy for toy in env.world.find(kind) if env.world.pixels(toy) >= 25]
        return [toy for toy in shown if color in ("", toy.color)]

    for _ in frames(env):
        caption, things = env.caption(rng), env.world.house.things
        for pair in re.findall(noun, caption):
            claims["pair"] += 1
            assert meant(*pair), caption
        for *pair, place in re.findall(rf"{noun} on (?:the|an? \w+) (\w+)", caption):
            claims["support"] += 1
            under = ["floor" if t.support is None else things[t.support].kind for t in meant(*pair)]
            assert place in under, caption
        for found in re.findall(rf"{noun} (?:next to|near|beside|close to) {noun}", caption):
            claims["near"] += 1
            pairs = [(a, b) for a in meant(*found[:2]) for b in meant(*found[2:]) if a is not b]
            assert min(math.hypot(a.x - b.x, a.z - b.z) for a, b in pairs) <= 1.7, caption
        for pair in re.findall(rf"(?:holding|carrying|picked up) {noun}", caption):
            claims["held"] += 1
            assert env.world.held in meant(*pair), caption
        if room := re.search(r"\bin the (\w+)", caption):
            assert room[1] == env.world.room()
    assert min(claims.values()) > 30


def test_captions_are_short_varied_and_name_only_known_toys():
    env, rng = ToyhouseEnv(extra_objects=[ROCK]), np.random.default_rng(0)
    captions = [env.caption(rng) for _ in frames(env)]
    allowed = {*vocabulary(), *KINDS} - {*HELD_OUT, "left", "right"}
    for caption in captions:
        assert len(caption.split(" ")) <= 13 and set(caption.split(" ")) <= allowed
        assert not re.search(r"\ba [aeiou]|\ban [^aeiou]", caption)
    named = [sum(word in KINDS for word in caption.split()) for caption in captions]
    assert set(named) == {0, 1, 2}
    assert named.count(1) / len(named) == pytest.approx(0.65, abs=0.06)
    assert len(set(captions)) > 0.8 * len(captions)


@pytest.mark.parametrize(("kind", "phrase"), [("drum", r"\bdrum\b"), ("ore", r"\ban ore\b")])
def test_mention(kind, phrase):
    env, rng, named = ToyhouseEnv(extra_objects=[ROCK]), np.random.default_rng(0), 0
    for info in frames(env, 25):
        if any(entry["kind"] == kind and entry["pixels"] > 1 for entry in info["objects"]):
            caption = env.caption(rng, mention=kind)
            assert re.search(phrase, caption) and "teddy" not in caption
            named += 1
        else:
            with pytest.raises(ValueError, match="none is in view"):
                env.caption(rng, mention=kind)
    assert named > 20


def test_wandering_moves_no_toy_and_captioning_changes_nothing():
    env, held = ToyhouseEnv(), []
    env.reset(seed=0, options={"target": "drum"})
    objects = env.scene()["objects"]
    for _ in range(500):
        env.wander()
        state = env.get_state()
        env.caption(np.random.default_rng(0))
        assert env.get_state() == state and state["scene"]["objects"] == objects
        held += [env.world.held.kind] if env.world.held else []
    assert 15 <= len(held) <= 50 and not set(held) & set(HELD_OUT)
