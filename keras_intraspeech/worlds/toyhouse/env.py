"""Toyhouse as a Gymnasium environment."""

import copy
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from keras_intraspeech.checks import check_range, resolve
from keras_intraspeech.worlds.spaces import MAX_TEXT_LENGTH, Sentence
from keras_intraspeech.worlds.toyhouse.captions import describe
from keras_intraspeech.worlds.toyhouse.description import build_house, describe_house
from keras_intraspeech.worlds.toyhouse.expert import Expert, Memory
from keras_intraspeech.worlds.toyhouse.houses import pick
from keras_intraspeech.worlds.toyhouse.objects import HELD_OUT, catalogue
from keras_intraspeech.worlds.toyhouse.physics import MOVES
from keras_intraspeech.worlds.toyhouse.scene import FRAME_HEIGHT, FRAME_WIDTH, MAX_ROOMS
from keras_intraspeech.worlds.toyhouse.setting import Setting
from keras_intraspeech.worlds.toyhouse.tasks.base import Action, Task, action
from keras_intraspeech.worlds.toyhouse.world import World

Observation = dict[str, Any]
Info = dict[str, Any]

STEPS_PER_ROOM = 100
_OPTIONS = ("task", "target", "destination", "present", "scene", "instruction", "wordings")
WORDINGS = ("train", "held_out")
_STATE_KEYS = {"scene", "task", "arguments", "task_memory", "progress", "expert", "rng"}
_HOLDING_CHANCE = 0.06
_ANSWERING_CHANCE = 0.1


class _Id(int):
    """Gymnasium batches a plain `int` into an integer array, where another's `None` cannot go."""


@dataclass
class _Progress:
    instruction: str
    steps: int = 0
    verdict: bool | None = None
    chosen: str | None = None
    chosen_destination: str | None = None


class ToyhouseEnv(gymnasium.Env[Observation, Action]):
    """A first-person house of toys, in which an agent follows instructions and answers questions.

    An observation is `{"image": uint8 [72, 96, 3], "text": str}` and an action is
    `{"move": int, "text": str}`, where `move` indexes `MOVES` and `""` says nothing. The reward is
    1 on success and otherwise 0. A task is truncated after 100 steps for each room.

    `reset` takes the options `task`, `target`, `destination`, `present`, `scene`, `instruction`
    and `wordings`.

    Args:
        rooms: 1, 2 or 3. By default, as few as the task needs.
        extra_objects: More kinds of toy: a JSON file, the list that it would hold, or a mesh file.
        held_out: Kinds that are seen in passing, but never captioned or asked about by default.
        tasks: More subclasses of `Task`, which `options["task"]` can then name.
        render_mode: `"rgb_array"` makes `render` return a larger first-person view.
        held_out_share: The share of the houses in which a held-out kind may stand unasked. At 1
            it is as common as any toy, and shows in 11% of random views.
        cluttered: Whether known toys cover most of the floor. The only task is then "free".

    Example:
        >>> env = ToyhouseEnv()
        >>> observation, info = env.reset(seed=7, options={"task": "lift", "target": "drum"})
        >>> observation, reward, terminated, truncated, info = env.step(env.expert_action())
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 6}

    def __init__(
        self,
        rooms: int | None = None,
        extra_objects: Any = None,
        held_out: Iterable[str] = HELD_OUT,
        tasks: Iterable[type[Task]] = (),
        render_mode: str | None = None,
        held_out_share: float = 1.0,
        cluttered: bool = False,
    ) -> None:
        if rooms is not None and rooms not in range(1, MAX_ROOMS + 1):
            raise ValueError(f"rooms must be 1, 2 or 3, not {rooms!r}.")
        check_range(0, 1, held_out_share=held_out_share)
        if render_mode is not None:
            render_mode = resolve(render_mode, self.metadata["render_modes"], "render_mode")
        self.render_mode = render_mode
        specs = catalogue(extra_objects)
        rooms = None if rooms is None else int(rooms)
        self.setting = Setting(specs, rooms, held_out, tasks, held_out_share, cluttered)
        self._world: World | None = None
        image = spaces.Box(0, 255, (FRAME_HEIGHT, FRAME_WIDTH, 3), np.uint8)
        self.observation_space = spaces.Dict(image=image, text=Sentence())
        self.action_space = spaces.Dict(move=spaces.Discrete(len(MOVES)), text=Sentence())

    @property
    def world(self) -> World:
        """The ground truth, for experts and scoring."""
        if self._world is None:
            raise gymnasium.error.ResetNeeded("Call reset() first.")
        return self._world

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        """Starts a task in a new house. The same seed and options give the same episode."""
        super().reset(seed=seed)
        options = {resolve(key, _OPTIONS, "option"): v for key, v in (options or {}).items()}
        options = {key: value for key, value in options.items() if value is not None}
        task, world = self.setting.draw(self.np_random, options)
        return self._begin(
            world, task, options.get("instruction"), options.get("wordings", "train")
        )

    def instruct(
        self,
        task: str | type[Task] | Task | None = None,
        *arguments: str | None,
        instruction: str | None = None,
        wordings: str = "train",
    ) -> tuple[Observation, Info]:
        """Starts a new task in the same house, with a fresh step limit.

        Args:
            task: Its name, its class or itself. By default, one of `possible_tasks()`.
            *arguments: What it is about. Any left out or `None` are drawn from the known kinds.
            instruction: Text to show instead of one of the task's wordings.
            wordings: `"train"`, or `"held_out"` for the wordings that are kept out of training.

        Raises:
            ValueError: If the task is impossible in the house as it is. The present one goes on.
        """
        if isinstance(task, Task):
            return self._begin(self.world, task, instruction, wordings)
        if task is None:
            if arguments:
                raise ValueError(f"The arguments {arguments} need a task.")
            if not (possible := self.possible_tasks()):
                raise ValueError("No task about a known toy is possible in this house.")
            task = pick(self.np_random, possible)
        made = self.setting.assign(
            self.np_random, self.setting.task_class(task), arguments, self.world
        )
        return self._begin(self.world, made, instruction, wordings)

    def possible_tasks(self) -> tuple[str, ...]:
        """The tasks that `instruct` can set now about known toys, leaving out `free`."""
        return self.setting.possible(self.world)

    def step(self, action: Action) -> tuple[Observation, float, bool, bool, Info]:
        """Moves and speaks. Once a task has ended, moves still work but its verdict stands."""
        world = self.world
        event = world.act(*_unpack(action))
        lifted = self.task.carries and event.grabbed is not None
        if lifted:
            # A fresh search for the destination can be imitated from the view; a memory cannot.
            self._expert = Expert(world)
        self._expert.observe()
        progress, limit = self._progress, STEPS_PER_ROOM * len(world.house.rooms)
        progress.steps += 1
        reward = 0.0
        if progress.verdict is None and progress.steps <= limit:
            verdict = self.task.check(world, event)
            if verdict is not None or lifted:
                progress.chosen = self.task.chosen(world, event)
            if verdict is not None:
                progress.chosen_destination = self.task.chosen_destination(world, event)
                progress.verdict = bool(verdict)
                reward = float(progress.verdict)
        terminated = progress.verdict is not None
        truncated = not terminated and progress.steps >= limit
        return self._observation(), reward, terminated, truncated, self._info()

    def expert_action(self) -> Action:
        """What the scripted expert would do now. Asking changes nothing."""
        world = self.world
        return self.task.expert(world, self._expert)

    def random_action(self, rng: np.random.Generator) -> Action:
        """Random play: a uniform move and, to a question, now and then a uniform answer."""
        move = int(rng.integers(len(MOVES)))
        speaks = self.task.answers and rng.random() < _ANSWERING_CHANCE
        return action(move, pick(rng, self.task.answers) if speaks else "")

    def chance_floor(self) -> float:
        """The success of guessing the toy or the answer in the current task."""
        world = self.world
        return self.task.chance_floor(world)

    def wander(self, holdable: Collection[str] = ()) -> tuple[Observation, Info]:
        """Jumps to a random pose in the same house, never chosen by what it shows.

        Now and then the agent holds a toy, which the next call returns to its place. It is of a
        `holdable` kind, or by default of a known one.
        """
        world, rng = self.world, self.np_random
        bases = {toy.support for toy in world.toys}
        kinds = holdable or self.setting.known
        loose = [t for t in world.toys if t.kind in kinds and t.id not in bases]
        world.jump(rng, pick(rng, loose) if rng.random() < _HOLDING_CHANCE and loose else None)
        self._expert = Expert(world)
        self._expert.observe()
        return self._observation(), self._info()

    def caption(self, rng: np.random.Generator, mention: str | None = None) -> str:
        """A true caption of the current frame, which names one or two of the things in view.

        Args:
            rng: Chooses what to name and how. The environment's own generator is not used.
            mention: A kind in view that must be named. Held-out and extra kinds are named only
                when asked for here.
        """
        if mention is not None:
            mention = resolve(mention, self.setting.specs, "kind")
        return describe(self.world, rng, self.setting.known, mention)

    def scene(self) -> dict[str, Any]:
        """The house as JSON-able data, which `options["scene"]` takes."""
        return describe_house(self.world.house)

    def get_state(self) -> dict[str, Any]:
        """Everything that the future depends on, as JSON-able data."""
        return {
            "scene": self.scene(),
            "task": self.task.name,
            "arguments": list(self.task.arguments),
            "task_memory": copy.deepcopy(self.task.memory),
            "progress": asdict(self._progress),
            "expert": asdict(self._expert.memory),
            "rng": self.np_random.bit_generator.state,
        }

    def set_state(self, state: Mapping[str, Any]) -> tuple[Observation, Info]:
        """Restores what `get_state` gave, in any environment with the same objects and tasks."""
        if not isinstance(state, Mapping) or set(state) != _STATE_KEYS:
            raise ValueError(f"A state from get_state() has the keys {sorted(_STATE_KEYS)}.")
        state = copy.deepcopy(state)
        rng = np.random.default_rng(0)
        house = build_house(state["scene"], self.setting.specs, rng)
        task = self.setting.task_class(state["task"])(*state["arguments"])
        task.memory = state["task_memory"]
        try:
            progress, memory = _Progress(**state["progress"]), Memory(**state["expert"])
            rng.bit_generator.state = state["rng"]
        except (TypeError, KeyError) as error:
            raise ValueError(f"This state did not come from get_state(): {error}") from error
        self._world = self.setting.world(house)
        self._world.stackable = task.stackable(self._world)
        self.task, self._progress, self._expert = task, progress, Expert(self._world, memory)
        self.np_random = rng
        return self._observation(), self._info()

    def view(self, width: int = 384, height: int = 288) -> np.ndarray:
        """The first-person view at any size, as uint8 `[height, width, 3]`."""
        return self.setting.renderer.draw(self.world.house, width, height).image

    def depth(self) -> np.ndarray:
        """Metres to what each pixel of the current frame shows, as `[72, 96]`."""
        return self.world.view.depth.copy()

    def top_down(self, size: int = 384) -> np.ndarray:
        """The house from above, as a uint8 image."""
        return self.setting.renderer.top_down(self.world.house, size)

    def render(self) -> Any:
        """A larger first-person view, if `render_mode` is `"rgb_array"`."""
        return self.view() if self.render_mode else None

    def _begin(
        self, world: World, task: Task, instruction: Any, wordings: Any
    ) -> tuple[Observation, Info]:
        held_out = resolve(wordings, WORDINGS, "set of wordings") == "held_out"
        # The wording is drawn even if it is overridden, so the random stream stays the same.
        wording = task.instruction(self.np_random, held_out)
        text = wording if instruction is None else instruction
        if not isinstance(text, str) or len(text) > MAX_TEXT_LENGTH:
            raise ValueError(f"An instruction is text of at most {MAX_TEXT_LENGTH} characters.")
        self._world, self.task, self._progress = world, task, _Progress(text)
        world.stackable = task.stackable(world)
        self._expert = Expert(world)
        self._expert.observe()
        return self._observation(), self._info()

    def _observation(self) -> Observation:
        return {"image": self.world.view.image.copy(), "text": self._progress.instruction}

    def _info(self) -> Info:
        world = self.world
        pixels = world.view.pixels.tolist()
        return {
            "success": self._progress.verdict is True,
            "task": self.task.name,
            "target": self.task.target,
            "destination": self.task.destination,
            "chosen": self._progress.chosen,
            "chosen_destination": self._progress.chosen_destination,
            "held": None if world.house.held is None else _Id(world.house.held),
            "objects": [
                {
                    "id": thing.id,
                    "kind": thing.kind,
                    "color": world.color(thing),
                    "room": world.room(thing),
                    "position": list(world.position(thing)),
                    "pixels": pixels[thing.id],
                }
                for thing in world.house.things
                if thing is not world.person
            ],
        }


def _unpack(action: Any) -> tuple[int, str]:
    if not isinstance(action, Mapping) or "move" not in action:
        raise ValueError(f"An action is a dict like {{'move': 1, 'text': ''}}, not {action!r}.")
    move, text = action["move"], action.get("text", "")
    index = np.asarray(move)
    if index.shape or index.dtype.kind not in "iu" or not 0 <= index < len(MOVES):
        moves = ", ".join(f"{i} {name}" for i, name in enumerate(MOVES))
        raise ValueError(f"An action's 'move' must be an integer ({moves}), not {move!r}.")
    if not isinstance(text, str):
        raise ValueError(f"An action's 'text' must be a string, not {text!r}.")
    return int(index), text.strip()
