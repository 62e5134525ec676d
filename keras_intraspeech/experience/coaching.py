"""DAgger in Toyhouse: an agent plays, and the expert says at each step what it should have done."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from keras_intraspeech.experience.demonstrations import last_step, rlds_step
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
    houses = iter(seeds)
    players = [_Player(houses, held_out) for _ in range(min(_PLAYERS, 1 + steps // 200))]
    state = agent.initial_state(len(players))
    while players:
        features = agent.features(np.stack([player.observation["image"] for player in players]))
        wishes: list[int | None] = [None] * len(players)
        if plays:
            texts = [player.observation["text"] for player in players]
            actions, state = agent.act_on(features, texts, state, speak=False)
            wishes = [action["move"] for action in actions]
        made = [p.step(w, f) for p, w, f in zip(players, wishes, features, strict=True)]
        state = agent.backbone.after_moves(state, made)
        steps -= len(players)
        for index, player in enumerate(players):
            if player.is_done:
                yield {"episode_id": player.seed, "steps": player.steps}
                if steps > 0:
                    player.next_order()
                    state[index] = 0
        going = [not player.is_done for player in players]
        players, state = [player for player in players if not player.is_done], state[going]


class _Player:
    """One house after another, and the order that is being carried out in it."""

    def __init__(self, houses: Iterator[int], held_out: Sequence[str]) -> None:
        self._held_out = held_out
        self._houses, self._visits, self._has_won = houses, 0, False
        self.next_order()

    def next_order(self) -> None:
        if not (self._has_won and self._rng.random() < _NEXT_ORDER_CHANCE and self._instruct()):
            self.seed = next(self._houses)
            self._rng: np.random.Generator = np.random.default_rng([self.seed, 3])
            if self._visits % _HOUSES_PER_CAST == 0:
                self._env = house_with_strangers(
                    self.seed, self._draw(_ROOM_CHANCES), self._held_out
                )
            self._visits += 1
            options = {"task": self._draw(TASK_SHARES)}
            self.observation, _ = self._env.reset(seed=self.seed, options=options)
        self.steps: list[dict[str, Any]] = []
        self.is_done = False
        self._expert_share = self._rng.choice(_EXPERT_SHARES)

    def step(self, wish: int | None, features: np.ndarray) -> int:
        """Records a step, and returns the move that was made."""
        rng, label = self._rng, self._env.expert_action()
        if wish is None:
            wish = int(rng.choice(HARMLESS_MOVES))
            obeys = rng.random() < _SLIP_CHANCE
        else:
            # Going on past the expert's answer gives more views in which to learn it.
            obeys = rng.random() > (0.5 if label["text"] else self._expert_share)
        made: Any = {"move": wish, "text": ""} if obeys and self._is_harmless(wish) else label
        following, reward, terminated, truncated, info = self._env.step(made)
        step = rlds_step(self.observation, label, made, reward, not self.steps)
        self.steps.append({**step, "features": features})
        self.observation, self._has_won = following, info["success"]
        self.is_done = terminated or truncated or len(self.steps) == MAX_STEPS
        if self.is_done:
            self.steps.append(last_step(following, label, terminated))
        return made["move"]

    def _is_harmless(self, move: int) -> bool:
        world = self._env.world
        if move == _PUT_DOWN:
            return world.held is None
        return move not in (_STOP, _GRAB) or world.toy_in_front() is None

    def _instruct(self) -> bool:
        try:
            self.observation, _ = self._env.instruct(self._draw(TASK_SHARES))
        except ValueError:
            return False
        return True

    def _draw(self, shares: dict[Any, Any]) -> Any:
        chances = np.array(list(shares.values())) / sum(shares.values())
        return list(shares)[self._rng.choice(len(shares), p=chances)]
