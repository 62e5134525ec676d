"""Teaches words in a world that has no tiles: `python -m benchmarks.teaching_shapes`.

Four flat shapes lie anywhere on a floor, in any colours, and the agent must stop on the one that is
named. It is made without two kinds, is taught both, and is scored on each beside the other.
"""

import argparse
import json
from typing import Any

import gymnasium
import numpy as np
from PIL import Image, ImageDraw

import keras_intraspeech as kis
from keras_intraspeech.experience import world_seeds

_TURNS = np.arange(10) * np.pi / 5
_STAR = ([[24], [26]] + [25, 10] * 5 * np.array([np.sin(_TURNS), -np.cos(_TURNS)])).T.ravel()
DRAWINGS: dict[str, list[tuple[str, Any, int]]] = {
    "disc": [("ellipse", (4, 4, 44, 44), 255)],
    "square": [("rectangle", (6, 6, 42, 42), 255)],
    "triangle": [("polygon", (24, 2, 46, 44, 2, 44), 255)],
    "cross": [("rectangle", (18, 2, 30, 46), 255), ("rectangle", (2, 18, 46, 30), 255)],
    "ring": [("ellipse", (2, 2, 46, 46), 255), ("ellipse", (12, 12, 36, 36), 0)],
    "bar": [("rectangle", (0, 17, 48, 31), 255)],
    "star": [("polygon", _STAR.tolist(), 255)],
    "moon": [("ellipse", (2, 2, 46, 46), 255), ("ellipse", (16, 4, 56, 44), 0)],
    "arch": [("rectangle", (4, 4, 44, 44), 255), ("rectangle", (16, 18, 32, 48), 0)],
    "bowtie": [("polygon", (4, 2, 44, 2, 4, 46, 44, 46), 255)],
}
KNOWN, PAIRS = list(DRAWINGS)[:6], {"validation": ["star", "moon"], "test": ["arch", "bowtie"]}
MOVES, STOP = np.array([(0, -4), (0, 4), (-4, 0), (4, 0)]), 4


class Shapes(gymnasium.Env):
    """The view follows the agent. The option `kinds` lists the target and any others to show."""

    action_space = gymnasium.spaces.Discrete(len(MOVES) + 1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        rng, wanted = self.np_random, (options or {}).get("kinds", [])
        self.kinds = list(dict.fromkeys([*wanted, *rng.permutation(KNOWN).tolist()]))[:4]
        while True:
            self.places = rng.integers(-25, 26, (4, 2))
            gaps = np.abs(self.places[:, None] - self.places).max(axis=-1) + 99 * np.eye(4)
            if gaps.min() >= 14 and np.abs(self.places).max(axis=1).min() >= 9:
                break
        self.colors, self.steps = rng.integers(70, 256, (4, 3)).tolist(), 0
        self.floor = tuple(rng.integers(20, 60, 3).tolist())
        return self._observation(), {}

    def step(self, action: Any) -> Any:
        self.steps += 1
        self.places -= 0 if action == STOP else MOVES[action]
        success = bool(action == STOP and np.abs(self.places[0]).max() <= 6)
        ends = action == STOP, self.steps >= 30
        return self._observation(), float(success), *ends, {"success": success}

    def expert_action(self) -> int:
        x, y = self.places[0]
        if max(abs(x), abs(y)) <= 2:
            return STOP
        return int(2 + (x > 0) if abs(x) >= abs(y) else y > 0)

    def _observation(self) -> dict[str, Any]:
        picture = Image.new("RGB", (64, 64), self.floor)
        for kind, corner, color in zip(self.kinds, self.places + 26, self.colors, strict=True):
            draw = ImageDraw.Draw(mask := Image.new("L", (48, 48)))
            for stroke, points, fill in DRAWINGS[kind]:
                getattr(draw, stroke)(points, fill)
            picture.paste(tuple(color), tuple(corner.tolist()), mask.reduce(4))
        picture.paste("white", (31, 31, 34, 34))
        return {"image": np.asarray(picture), "text": f"go to the {self.kinds[0]}"}


def captioned(seeds: range, kinds: list[str]) -> tuple[list[np.ndarray], list[str]]:
    """Returns first views, which take turns to hold one of `kinds`. Each names one to three."""
    env, images, captions = Shapes(), [], []
    for index, seed in enumerate(seeds):
        wanted = [kinds[index % len(kinds)]] if kinds else []
        images.append(env.reset(seed=seed, options={"kinds": wanted})[0]["image"])
        named = env.np_random.permutation(env.kinds[: env.np_random.integers(1, 4)])
        captions.append(" and ".join(f"a {kind}" for kind in named))
    return images, captions


def main() -> None:
    """Prints a line of JSON before any lesson, and after each of three of ten captions a word."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--split", choices=list(PAIRS), default="test")
    args = parser.parse_args()
    pair, first = PAIRS[args.split], world_seeds(args.split).start
    cells = {"known": [], "cross beside both": ["cross", *pair], pair[0]: pair, pair[1]: pair[::-1]}

    def report(agent: Any) -> None:
        def rate(kinds: list[str]) -> float:
            options: Any = dict(options={"kinds": kinds}, first_seed=first)
            return kis.evaluate(agent, Shapes(), args.episodes, **options).success_rate

        print(json.dumps({name: rate(kinds) for name, kinds in cells.items()}), flush=True)

    captions = captioned(world_seeds("train", "captions")[:1000], [])
    episodes = kis.record_episodes(Shapes(), episodes=10_000)
    report(agent := kis.train_agent(Shapes(), episodes, captions, verbose=0))
    for seed in range(3):
        lesson = captioned(world_seeds("train", "held_out", seed)[:20], pair)
        report(kis.teach(lesson, agent, seed=seed, verbose=0).agent)


if __name__ == "__main__":
    main()
