"""DAgger for a stepwise agent: it plays, and a guide says what it should have done at each step."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from keras_intraspeech.experience.variety import house_with_strangers
from keras_intraspeech.models.agent.monologue import Monologue
from keras_intraspeech.worlds.toyhouse import (
    COLORS,
    FURNITURE,
    HARMLESS_MOVES,
    ROOM_NAMES,
    ToyhouseEnv,
    physics,
)
from keras_intraspeech.worlds.toyhouse.houses import pick
from keras_intraspeech.worlds.toyhouse.objects import AVATAR
from keras_intraspeech.worlds.toyhouse.orders import steps
from keras_intraspeech.worlds.toyhouse.orders.guide import DONE, MOST_COUNTED, Guide
from keras_intraspeech.worlds.toyhouse.orders.steps import Step

MAX_STEPS = 128
_PLAYERS, _HOUSES_PER_CAST = 64, 8
_ROOMS = {1: 0.5, 2: 0.15, 3: 0.35}
_EMPTY_HANDED = {steps.GO: 4, steps.LIFT: 15, steps.COLOR: 2.5, steps.PLACE: 6, steps.ROOM: 4}
_EMPTY_HANDED |= {steps.ANY: 2.5, steps.COUNT: 6, steps.PUT_DOWN: 0.1, steps.PUT_ON: 0.15}
_HOLDING = {steps.PUT_ON: 35, steps.PUT_NEAR: 22, steps.HAND: 15, steps.PUT_IN: 25}
_HOLDING |= {steps.PUT_DOWN: 8}
"""How often each verb is set. An agent that holds a toy may also get any of the first."""
_ABSENT, _LANDMARK, _SLIP, _ANOTHER_ORDER = 0.08, 0.12, 0.1, 0.55
_NEARBY = 0.6
"""Of the steps after a delivery, those about that toy or its neighbour, which get confused."""
_USUAL_DROPPED = 0.5
"""Of the questions whose answer is "floor", "zero" or "one", which would crowd out the others."""
_GUIDE_SHARES = (0.05, 0.2, 0.6)


def guided_episodes(
    agent: Any, seeds: range, frames: int, plays: bool, held_out: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """Yields an episode for each step about a known thing, with the guide's actions as labels.

    A house gets several steps, through which the agent keeps its diary. A move that would lift a
    toy, put one down or stop at one is left to the guide, so nothing is done to a held-out toy.

    Args:
        agent: A stepwise `kis.Agent`. Each moment also holds the `"features"` that it read.
        seeds: The houses, which are taken in order.
        frames: No house is begun after so many.
        plays: False leaves the moves to the guide, but for a random one now and then.
        held_out: Kinds that no step is about.
    """
    houses, mind, count = iter(seeds), Monologue(agent), 0
    visits = [_Visits(houses, held_out) for _ in range(min(_PLAYERS, 1 + frames // 200))]
    state = agent.initial_state(len(visits))
    while visits:
        records, images = mind.records(state), [v.env.world.view.image for v in visits]
        mind.begin(records, np.flatnonzero([not visit.moments for visit in visits]))
        tried = mind.attempt(np.stack(images), [str(v.guide.step) for v in visits], records)
        wishes = tried.logits.argmax(axis=1).tolist() if plays else [None] * len(visits)
        moves = list(map(_Visits.move, visits, wishes, tried.frames, mind.named(tried)))
        state, count, kept = agent.backbone.after_moves(state, moves), count + len(visits), []
        for row, visit in enumerate(visits):
            if visit.has_ended:
                yield {"steps": visit.moments}
                if count >= frames:
                    continue
                if not visit.go_on():
                    state[row] = 0
            kept.append(row)
        if len(kept) < len(visits):
            visits, state = [visits[row] for row in kept], state[kept]


class _Visits:
    """One house after another, and the step that is being carried out in it."""

    env: ToyhouseEnv
    guide: Guide

    def __init__(self, houses: Iterator[int], held_out: Sequence[str]) -> None:
        self._houses, self._held_out, self._count = houses, held_out, 0
        self._enter()

    def go_on(self) -> bool:
        """Sets the next step, and says whether it is in the same house."""
        self._has_delivered = self.guide.step.verb in steps.DELIVERIES
        chance = 0.97 if self.env.world.held or self._has_delivered else _ANOTHER_ORDER
        if stays := len(self.moments) < MAX_STEPS and self._rng.random() < chance:
            self._begin()
        else:
            self._enter()
        return stays

    def move(self, wish: int | None, features: np.ndarray, named: list[str]) -> int:
        """Records a moment at which the agent `named` some things, and makes a move."""
        self.guide.notice(named)
        rng, world, label = self._rng, self.env.world, self.guide.advice()
        if wish is None:
            wish, obeys = int(rng.choice(HARMLESS_MOVES)), rng.random() < _SLIP
        else:
            # Going on past an answer gives more views in which to learn it.
            obeys = rng.random() > (0.6 if label["text"] else self._guide_share)
        is_harmless = wish in HARMLESS_MOVES or not (
            world.held and world.landing() if wish == physics.PUT_DOWN else world.toy_in_front()
        )
        obeys = obeys and is_harmless and label["text"] != DONE
        made = wish if obeys else label["move"]
        seen = {"image": world.view.image, "text": str(self.guide.step)}
        self.moments.append(dict(observation=seen, action=label, made_move=made, features=features))
        self.has_ended = (label["text"] and not obeys) or len(self.moments) == MAX_STEPS
        if not self.has_ended:
            self.guide.follow(world.act(made))
        return physics.STOP if self.has_ended else made

    def _enter(self) -> None:
        seed = next(self._houses)
        self._rng: np.random.Generator = np.random.default_rng([seed, 3])
        if self._count % _HOUSES_PER_CAST == 0:
            self.env = house_with_strangers(seed, self._draw(_ROOMS), self._held_out)
        self._count, self._has_delivered = self._count + 1, False
        kinds = self._rng.permutation(self.env.setting.known).tolist()
        present = [kinds[0]] * 3 + [kinds[1]] * 2 if self._rng.random() < 0.6 else []
        self.env.reset(seed=seed, options={"task": "free", "present": present})
        self.guide = Guide(self.env.world)
        self._begin()

    def _begin(self) -> None:
        self.moments: list[dict[str, Any]] = []
        self._guide_share = self._rng.choice(_GUIDE_SHARES)
        shares = _EMPTY_HANDED | (_HOLDING if self.env.world.held else {})
        drawn = (self._step(self._draw(shares)) for _ in range(100))
        self.guide.begin(next(islice(filter(None, drawn), 1), Step(steps.PUT_DOWN)))

    def _step(self, verb: str) -> Step | None:
        """Draws what a step is about, or returns None if that would be unclear or impossible."""
        rng, world, known = self._rng, self.env.world, self.env.setting.known
        rooms = [room.name for room in world.house.rooms]
        if verb == steps.PUT_DOWN:
            return Step(verb)
        if verb == steps.PUT_IN or (verb == steps.GO and rng.random() < 0.08):
            name = pick(rng, ROOM_NAMES if rng.random() < _ABSENT else rooms)
            return Step(verb, name) if len(rooms) > 1 or rng.random() < 0.05 else None
        landmarks = {steps.PUT_ON: 0.55, steps.LIFT: 0, steps.PUT_NEAR: 0, steps.PLACE: 0}
        names = FURNITURE if rng.random() < landmarks.get(verb, _LANDMARK) else known
        if verb == steps.HAND or (
            verb in (steps.GO, steps.ROOM, steps.ANY) and rng.random() < 0.03
        ):
            step = Step(verb, AVATAR)
        else:
            step = self._about(verb, names)
        things = step.things(world)
        is_unclear = verb in (steps.COLOR, steps.PLACE, steps.ROOM) and len(things) > 1
        if is_unclear or len(things) > MOST_COUNTED:
            return None
        is_usual = {
            steps.PLACE: any(t.support is None for t in things),
            steps.COUNT: len(things) < 2,
        }
        if is_usual.get(verb) and rng.random() < _USUAL_DROPPED:
            return None
        toys = [thing for thing in things if thing in world.toys]
        if verb == steps.LIFT and any(map(world.toy_on, toys)):
            return None
        if verb == steps.PLACE and any(world.under(toy) in world.toys for toy in toys):
            return None
        self.guide.step = step
        return step if len(self.guide.things()) == len(things) else None

    def _about(self, verb: str, names: Sequence[str]) -> Step:
        rng, world = self._rng, self.env.world
        counts = {name: len(world.find(name)) for name in names}
        absent = {steps.ANY: 0.4, steps.COUNT: 0.2}.get(verb, _ABSENT)
        if rng.random() < absent or not any(counts.values()):
            name = pick(rng, [name for name in names if not counts[name]] or names)
            is_colored = rng.random() < 0.3
            return (
                Step(verb, pick(rng, names), pick(rng, COLORS)) if is_colored else Step(verb, name)
            )
        if verb == steps.LIFT and world.held and world.held.kind in names and rng.random() < 0.5:
            name = world.held.kind
        elif self._has_delivered and rng.random() < _NEARBY and (near := self._nearest(names)):
            name = pick(rng, near)
        else:
            count = pick(rng, sorted({*counts.values()} - {0}))
            count = count if verb == steps.COUNT or rng.random() < 0.5 else 1
            name = pick(
                rng, [n for n in names if counts[n] == count] or [n for n in names if counts[n]]
            )
        chance = 0.2 if verb == steps.COUNT or counts[name] == 1 else 0.75
        if rng.random() > chance:
            return Step(verb, name)
        return Step(
            verb, name, pick(rng, world.find(name)).color, counts[name] > 1 and rng.random() < 0.12
        )

    def _nearest(self, names: Sequence[str]) -> list[str]:
        world = self.env.world
        toys = [toy for toy in world.toys if toy.kind in names]
        return [toy.kind for toy in sorted(toys, key=lambda t: world.locate(t.x, t.z)[0])[:2]]

    def _draw(self, shares: dict[Any, Any]) -> Any:
        chances = np.array(list(shares.values())) / sum(shares.values())
        return list(shares)[self._rng.choice(len(shares), p=chances)]
