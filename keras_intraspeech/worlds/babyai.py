"""Two of Minigrid's BabyAI levels, unmodified, from pixels and under a stricter judge."""

import io
import os
from collections.abc import Iterable
from contextlib import redirect_stdout
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from keras_intraspeech.checks import resolve
from keras_intraspeech.worlds.spaces import Sentence

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

from minigrid.core.actions import Actions  # noqa: E402
from minigrid.utils.baby_ai_bot import BabyAIBot  # noqa: E402
from minigrid.wrappers import RGBImgPartialObsWrapper  # noqa: E402

TASKS = ("GoToLocal", "PickupDist")
KINDS = ("ball", "box", "key")
COLORS = ("red", "green", "blue", "purple", "yellow", "grey")
HELD_OUT = ("purple", "yellow")
MOVES = tuple(action.name for action in Actions)
HARMLESS_MOVES = (Actions.left.value, Actions.right.value, Actions.forward.value)
WORDS = (*KINDS, *COLORS, *"go to pick up a the object and nothing".split())
"""All that the missions and the captions use."""
STEP_ALLOWANCE = 1.5
_RENDERED_SIDE = 224  # Pixels, which the rooms of 7 cells and of 8 both fill.
_OPTIONS = ("task", "target", "present")

Observation = dict[str, Any]


class BabyAIEnv(gymnasium.Env[Observation, Any]):
    """`BabyAI-GoToLocal-v0` and `BabyAI-PickupDist-v0`, with some colours held out.

    An observation is `{"image": uint8 [56, 56, 3], "text": the mission}`. Actions and rewards are
    Minigrid's. Those levels never punish a wrong object, so `info["success"]` is stricter:
    `PickupDist` ends with the first object picked up, and `GoToLocal` must be done within 1.5
    times the steps that Minigrid's bot takes.

    `reset` draws rooms until one fits its options:

    - `task`: one of `TASKS`; by default either.
    - `target`: a colour that the mission names. By default it names no held-out one.
    - `present`: colours that the room holds. With a held-out target, it holds all the held-out.

    Args:
        held_out: At most three colours.
        render_mode: `"rgb_array"` makes `render` return the whole room from above.

    Attributes:
        concerns_held_out: Whether an object of such a colour fits this episode's mission, as a
            purple one may fit "pick up a ball", or has been picked up. Leave those out of training.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, held_out: Iterable[str] = HELD_OUT, render_mode: str | None = None) -> None:
        self.render_mode = render_mode and resolve(
            render_mode, self.metadata["render_modes"], "render_mode"
        )
        self.held_out = _colors(held_out, "held_out")
        self._levels = {task: _level(task) for task in TASKS}
        self._twins = {task: _level(task).unwrapped for task in TASKS}
        self._task: str | None = None
        image = self._levels[TASKS[0]].observation_space["image"]
        self.observation_space = spaces.Dict(image=image, text=Sentence())
        self.action_space = spaces.Discrete(len(MOVES))

    @property
    def level(self) -> Any:
        """Minigrid's own environment: the ground truth, for the expert and for scoring."""
        if self._task is None:
            raise gymnasium.error.ResetNeeded("Call reset() first.")
        return self._levels[self._task].unwrapped

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts a mission in a new room. The same seed and options give the same episode."""
        super().reset(seed=seed)
        given = {resolve(k, _OPTIONS, "option"): v for k, v in (options or {}).items() if v}
        task = given.get("task") or TASKS[self.np_random.integers(len(TASKS))]
        target = resolve(given["target"], COLORS, "target") if "target" in given else None
        present = _colors(given.get("present", ()), "present")
        wanted = {*present, *(self.held_out if target in self.held_out else ())}
        if len(wanted) > 4:
            raise ValueError(f"A room can be asked to hold four colours, not {len(wanted)}.")
        self._task = resolve(task, TASKS, "task")
        while True:
            self._level_seed = int(self.np_random.integers(2**63))
            seen = _quiet_reset(self.level, self._level_seed)
            named = self.level.instrs.desc.color
            fits = named == target if target else named not in self.held_out
            if fits and wanted <= {color for color, _ in _objects(self.level.grid)}:
                break
        self._bot: BabyAIBot | None = None
        self._advice: int | None = None
        self._has_obeyed = True
        self.concerns_held_out = self._is_held_out(self.level.instrs.desc.obj_set)
        return self._observation(seen), self._info(False)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Makes one of `MOVES`."""
        level, move = self.level, int(action)
        seen, reward, terminated, truncated, _ = level.step(move)
        self._has_obeyed = self._has_obeyed and move == self._advice
        self.concerns_held_out |= self._is_held_out([level.carrying])
        success = reward > 0
        if self._task == "PickupDist":
            terminated = terminated or level.carrying is not None
        elif success and not self._has_obeyed:
            success = level.step_count <= STEP_ALLOWANCE * self.bot_steps()
        if move == Actions.toggle:
            self._bot = self._advice = None  # The bot gives up once a box has been opened.
        elif self._bot is not None and not (terminated or truncated):
            self._advice = int(self._bot.replan(move))
        return self._observation(seen), float(reward), terminated, truncated, self._info(success)

    def render(self) -> Any:
        """The room from above, with the agent's view lit up, if `render_mode` is `"rgb_array"`."""
        if self.render_mode:
            return self.level.get_frame(tile_size=_RENDERED_SIDE // self.level.width)

    def expert_action(self) -> int:
        """Returns the move of Minigrid's bot, which knows only what it has seen."""
        if self._bot is None or self._advice is None:
            self._bot = BabyAIBot(self.level)
            self._advice = int(self._bot.replan())
        return self._advice

    def random_action(self, rng: np.random.Generator) -> int:
        """Returns a random turn or step, or in `PickupDist` also a try at picking up."""
        tries = [Actions.pickup.value] if self._task == "PickupDist" else []
        return int(rng.choice([*HARMLESS_MOVES, *tries]))

    def bot_steps(self) -> int:
        """Returns how many steps the bot takes for this episode's mission, from its start."""
        twin = self._twins[str(self._task)]
        _quiet_reset(twin, self._level_seed)
        bot = BabyAIBot(twin)
        while not any(twin.step(bot.replan())[2:4]):
            pass
        return twin.step_count

    def in_view(self) -> list[tuple[str, str]]:
        """Returns the colour and kind of each object that the frame shows."""
        return _objects(self.level.gen_obs_grid()[0])

    def caption(self, rng: np.random.Generator, mention: str | None = None) -> str:
        """Names one or two of the objects in view, the first of the colour `mention` if given."""
        things = self.in_view()
        things = [things[index] for index in rng.permutation(len(things))]
        if mention is not None:
            things.sort(key=lambda thing: thing[0] != mention)
            if not things or things[0][0] != mention:
                raise ValueError(f"Nothing {mention} is in view.")
        named = things[: rng.integers(1, 3)]
        return " and ".join(f"a {color} {kind}" for color, kind in named) or "nothing"

    def _observation(self, seen: Observation) -> Observation:
        pixels = self._levels[str(self._task)].observation(seen)["image"]
        return {"image": pixels, "text": seen["mission"]}

    def _info(self, success: bool) -> dict[str, Any]:
        return {"success": bool(success), "task": self._task, "level_seed": self._level_seed}

    def _is_held_out(self, things: Iterable[Any]) -> bool:
        return any(thing is not None and thing.color in self.held_out for thing in things)


def _level(task: str) -> Any:
    return RGBImgPartialObsWrapper(gymnasium.make(f"BabyAI-{task}-v0").unwrapped)


def _quiet_reset(level: Any, seed: int) -> Observation:
    # Minigrid prints a line for each room that it rejects.
    with redirect_stdout(io.StringIO()):
        return level.reset(seed=seed)[0]


def _objects(grid: Any) -> list[tuple[str, str]]:
    return [(cell.color, cell.type) for cell in grid.grid if cell and cell.type in KINDS]


def _colors(names: Iterable[str], what: str) -> tuple[str, ...]:
    listed = [names] if isinstance(names, str) else names
    colors = tuple(dict.fromkeys(resolve(name, COLORS, "colour") for name in listed))
    if len(colors) > 3:
        raise ValueError(f"{what} takes at most three colours, not {len(colors)}.")
    return colors
