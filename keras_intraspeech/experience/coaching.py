"""DAgger in Toyhouse: an agent plays, and the expert says at each step what it should have done."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import repeat, takewhile
from typing import Any

import numpy as np

from keras_intraspeech.experience.demonstrations import rlds_episode, rlds_step
from keras_intraspeech.experience.play import Game, play, until_it_ends
from keras_intraspeech.experience.variety import house_with_strangers
from keras_intraspeech.worlds.toyhouse import HARMLESS_MOVES, HELD_OUT, MOVES

TASK_SHARES = {
    "go": 2,
    "lift": 2,
    "put_on": 4,
    "put_near": 3,
    "hand_me": 2,
    "take_to_room": 2,
    "ask_color": 3,
    "ask_where": 5,
    "ask_exists": 3,
    "ask_count": 8,
}
"""How often each task is set."""
MAX_STEPS = 96
_PLAYERS = 64
_HOUSES_PER_CAST = 8
_ROOM_CHANCES = {None: 0.84, 2: 0.08, 3: 0.08}
_NEXT_ORDER_CHANCE = 0.3
_EXPERT_SHARES = (0.05, 0.3, 0.7)
_SLIP_CHANCE = 0.1
_STOP, _GRAB, _PUT_DOWN = (MOVES.index(move) for move in ("stop", "grab", "put_down"))


def coached_episodes(
    agent: Any, seeds: range, steps: int, *, plays: bool = True, held_out: Sequence[str] = HELD_OUT
) -> Iterator[dict[str, Any]]:
    """Yields episodes of all ten tasks about known toys, with the expert's actions as labels.

    Houses hold strangers, and some get several orders in a row, each an episode of its own. A move
    of the agent's that would decide the task or lift a toy is replaced by the expert's, so nothing
    is ever done to a held-out toy.

    Args:
        agent: A `kis.Agent`. Each step also holds its `"features"`.
        seeds: The houses, which are taken in order.
        steps: No order is given after this many steps.
        plays: False leaves the moves to the expert, but for a random one now and then.
        held_out: Kinds that no order is about.
    """
    coach, count = _Coach(agent, plays), min(_PLAYERS, 1 + steps // 200)
    games = takewhile(lambda _: coach.steps < steps, repeat(_Visitor.episode))
    for _, episode in play(coach, partial(_Visitor, iter(seeds), held_out), games, count):
        yield episode


class _Coach:
    """Asks the agent what it would do in each house, and lets that house's visitor decide."""

    def __init__(self, agent: Any, plays: bool) -> None:
        self._agent, self._plays, self.initial_state = agent, plays, agent.initial_state
        self.steps = 0

    def act(self, visitors: list["_Visitor"], state: Any) -> tuple[list[Any], Any]:
        features = self._agent.features(np.stack([each.seen["image"] for each in visitors]))
        wishes: list[int | None] = [None] * len(visitors)
        if self._plays:
            texts = [each.seen["text"] for each in visitors]
            actions, state = self._agent.act_on(features, texts, state, speak=False)
            wishes = [action["move"] for action in actions]
        made = list(map(_Visitor.choose, visitors, wishes, features))
        self.steps += len(visitors)
        return made, self._agent.backbone.after_moves(state, [each["move"] for each in made])


class _Visitor:
    """One house after another, and the order that is being carried out in it.

    It is its own observation, since the coach needs its expert as well as what is `seen`.
    """

    def __init__(self, houses: Iterator[int], held_out: Sequence[str]) -> None:
        self._houses, self._held_out, self._visits, self._has_won = houses, held_out, 0, False

    def episode(self) -> Game[dict[str, Any]]:
        """Carries out the next order."""
        if not (self._has_won and self._rng.random() < _NEXT_ORDER_CHANCE and self._instruct()):
            self._seed = next(self._houses)
            self._rng: np.random.Generator = np.random.default_rng([self._seed, 3])
            if self._visits % _HOUSES_PER_CAST == 0:
                rooms = self._draw(_ROOM_CHANCES)
                self._env = house_with_strangers(self._seed, rooms, self._held_out)
            self._visits += 1
            options = {"task": self._draw(TASK_SHARES)}
            self.seen, _ = self._env.reset(seed=self._seed, options=options)
        self._steps: list[dict[str, Any]] = []
        self._expert_share = self._rng.choice(_EXPERT_SHARES)
        ending = yield from until_it_ends(self, self, lambda _: len(self._steps) == MAX_STEPS)
        self._has_won = ending.info["success"]
        return rlds_episode(self._seed, self._steps, ending._replace(observation=self.seen))

    def step(self, made: dict[str, Any]) -> tuple[Any, ...]:
        self.seen, *rest = self._env.step(made)
        return self, *rest

    def choose(self, wish: int | None, features: np.ndarray) -> dict[str, Any]:
        """Records a step, and returns the action to carry out."""
        rng, label = self._rng, self._env.expert_action()
        if wish is None:
            wish = int(rng.choice(HARMLESS_MOVES))
            obeys = rng.random() < _SLIP_CHANCE
        else:
            # Going on past the expert's answer gives more views in which to learn it.
            obeys = rng.random() > (0.5 if label["text"] else self._expert_share)
        made = {"move": wish, "text": ""} if obeys and self._is_harmless(wish) else label
        self._steps.append({**rlds_step(self.seen, label, made), "features": features})
        return made

    def _is_harmless(self, move: int) -> bool:
        world = self._env.world
        if move == _PUT_DOWN:
            return world.held is None
        return move not in (_STOP, _GRAB) or world.toy_in_front() is None

    def _instruct(self) -> bool:
        try:
            self.seen, _ = self._env.instruct(self._draw(TASK_SHARES))
        except ValueError:
            return False
        return True

    def _draw(self, shares: dict[Any, Any]) -> Any:
        chances = np.array(list(shares.values())) / sum(shares.values())
        return list(shares)[self._rng.choice(len(shares), p=chances)]
