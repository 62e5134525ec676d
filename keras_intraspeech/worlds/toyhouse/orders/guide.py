"""An expert for single steps, which remembers the house from one to the next.

Its search is a routine that an agent can copy from its view and its own past: a full turn in each
room, and then on round until the next doorway is ahead.
"""

import math
from collections.abc import Collection

from keras_intraspeech.worlds.toyhouse import physics
from keras_intraspeech.worlds.toyhouse.expert import SEEN, Expert, Memory
from keras_intraspeech.worlds.toyhouse.objects import ROOM_NAMES
from keras_intraspeech.worlds.toyhouse.orders import steps
from keras_intraspeech.worlds.toyhouse.orders.steps import Step
from keras_intraspeech.worlds.toyhouse.scene import Pose, Thing
from keras_intraspeech.worlds.toyhouse.tasks import HandMe, PutNear, PutOn, TakeToRoom
from keras_intraspeech.worlds.toyhouse.tasks.base import Action, action
from keras_intraspeech.worlds.toyhouse.tasks.errands import Delivery
from keras_intraspeech.worlds.toyhouse.tasks.questions import NUMBERS, place_of
from keras_intraspeech.worlds.toyhouse.world import Event

DONE, NOT_FOUND, EMPTY_HANDED, HELD = "done", "nowhere", "empty", "hands"
MOST_COUNTED = 5
ANSWERS = DONE, NOT_FOUND, EMPTY_HANDED, HELD, "yes", "no", *NUMBERS[: MOST_COUNTED + 1]
"""All that it says, but for the names of colours, places and rooms."""
CLEAR = 45  # Pixels.
_MIDDLE = 1.1  # Metres from a room's middle at which it begins to turn.
_DOORWAY_AHEAD = 25.0  # Degrees.
_TURNS = {"turn_left": physics.TURN_LEFT, "turn_right": physics.TURN_RIGHT}
_TASKS: dict[str, type[Delivery]] = {
    steps.PUT_ON: PutOn,
    steps.PUT_NEAR: PutNear,
    steps.HAND: HandMe,
}


class Guide(Expert):
    """Call `begin` for each step, `notice` for each frame, and `follow` after each move."""

    noticed = math.inf
    _bound_for: tuple[int, int] | None
    """The room that it is leaving, and the one that it will search next."""

    def notice(self, named: Collection[str]) -> None:
        """Remembers what is in view only if its pupil has named it, and so can recall it too."""
        world = self.world
        shown = [t.id for t in world.house.things if t.kind in named and world.pixels(t) >= SEEN]
        self.memory.seen = sorted({*self.memory.seen, *shown})

    def has_seen(self, thing: Thing) -> bool:
        return super().has_seen(thing) or self.world.pixels(thing) >= CLEAR

    def begin(self, step: Step) -> None:
        """Starts a step. It searches afresh, but goes straight to what it has seen."""
        self.step, self._event, self._bound_for = step, Event(""), None
        self.memory = Memory(self.memory.seen, doorways=self.memory.doorways)
        stacks = step.verb == steps.PUT_ON and any(t in self.world.toys for t in self.things())
        self.world.stackable = self.world.held if stacks else None
        self.follow(self._event)

    def follow(self, event: Event) -> None:
        """Takes in a move, whoever chose it."""
        self.observe()
        self._event, here = event, self._here()
        if self._bound_for is not None:
            left, room = self._bound_for
            if here == left or (
                here == room and self._is_surveyed(room) and not self._is_central()
            ):
                return
        self._bound_for = None
        for room, route in self._routes(here).items() if self._is_surveyed(here) else ():
            if route and not self._is_surveyed(room):
                if abs(self.world.locate(route[0].x, route[0].z)[1]) <= _DOORWAY_AHEAD:
                    self._bound_for = here, sum(route[0].rooms) - here

    def survey(self) -> int | None:
        here = self._here()
        if all(map(self._is_surveyed, self._routes(here))):
            return None
        if self._bound_for is not None:
            here = self._bound_for[1]
        elif self._is_surveyed(here) or self._is_central():
            return _TURNS.get(self._event.move, physics.TURN_RIGHT)
        elif self._can_survey(here) and self._event.move in ("", *_TURNS):
            return _TURNS.get(self._event.move, physics.TURN_RIGHT)
        return self.walk_to(*self._viewpoints[here]) or physics.TURN_RIGHT

    def advice(self) -> Action:
        """What it would do now. Whatever it says ends the step."""
        advice, last = self._advice(), _TURNS.get(self._event.move)
        if (
            last
            and advice != last
            and advice in _TURNS.values()
            and self._is_far_round(int(advice))
        ):
            # An agent that cannot tell the shorter way would learn to turn to and fro.
            advice = last
        return action(physics.STOP, advice) if isinstance(advice, str) else action(advice)

    def _is_far_round(self, turn: int) -> bool:
        """Whether it would make a turn twice, with nothing that it seeks in view."""
        world = self.world
        if any(world.pixels(t) >= CLEAR for t in self.things() if t is not world.held):
            return False
        pose = Pose(*physics.walk(world.obstacles, world.house.pose.stance, turn))
        self.world = world.seen_from(pose)
        again, self.world = self._advice(), world
        return again == turn

    def _advice(self) -> int | str:
        world, verb, things = self.world, self.step.verb, self.things()
        if verb in (*steps.DELIVERIES, steps.PUT_DOWN) and world.held is None:
            return DONE if self._event.released else EMPTY_HANDED
        if verb == steps.PUT_DOWN:
            is_clear = (landing := world.landing()) and landing.receiver is None
            return (
                physics.PUT_DOWN if is_clear else _TURNS.get(self._event.move, physics.TURN_RIGHT)
            )
        if verb == steps.COUNT:
            return self.survey() or NUMBERS[min(len(things), MOST_COUNTED)]
        if self.step.name in ROOM_NAMES:
            return self._to_room(self.step.name)
        if verb == steps.LIFT and world.held not in things and (move := self.empty_hands()):
            return move
        if not (seen := list(filter(self.has_seen, things))):
            if move := self.survey():
                return move
            if not things:
                return "no" if verb == steps.ANY else NOT_FOUND
            # It was faint or hidden. To give up would teach the agent to ignore faint signs.
            self.memory.seen.append(things[0].id)
        thing = min(seen or things[:1], key=lambda t: world.locate(*world.position(t)[::2])[0])
        if verb in _TASKS:
            return _TASKS[verb].about(world.held, thing).deliver(world, self)
        return self._at(thing)

    def _at(self, thing: Thing) -> int | str:
        world, verb, is_toy = self.world, self.step.verb, thing in self.world.toys
        if verb in (steps.GO, steps.LIFT):
            if thing is world.held:
                return DONE
            if move := self.approach(thing) if is_toy else self._beside(thing):
                return move
            if verb == steps.LIFT:
                return physics.GRAB
            return DONE if self._event.move == "stop" else physics.STOP
        if thing is not world.held:
            is_elsewhere = verb == steps.ROOM and world.room(thing) != world.room()
            if is_toy and (move := (self.approach if is_elsewhere else self.look_at)(thing)):
                return move
            if not is_toy and (move := self._beside(thing, 2.6)):
                return move
        place = HELD if thing is world.held else place_of(world, thing)
        answers = {steps.COLOR: thing.color, steps.PLACE: place, steps.ROOM: world.room(thing)}
        return answers.get(verb, "yes")

    def _beside(self, piece: Thing, metres: float = 1.5) -> int | None:
        distance, angle = self.world.locate(piece.x, piece.z)
        if distance <= metres and abs(angle) <= 22 and self.world.room(piece) == self.world.room():
            return None
        return self.face(piece.x, piece.z)

    def _to_room(self, name: str) -> int | str:
        house = self.world.house
        seen = {self._here(), *(r for i in self.memory.doorways for r in house.doorways[i].rooms)}
        if name not in (house.rooms[room].name for room in seen):
            if move := self.survey():
                return move
            if name not in (room.name for room in house.rooms):
                return NOT_FOUND
        if self.step.verb == steps.PUT_IN:
            return TakeToRoom("", name).deliver(self.world, self)
        if self.world.room() == name and self._can_survey(self._here()):
            return DONE
        return self.enter(name) or DONE

    def things(self) -> list[Thing]:
        """Those that the step could be about. A destination must have room."""
        world, things = self.world, self.step.things(self.world)
        if self.step.verb in _TASKS and world.held:
            tasks = (_TASKS[self.step.verb].about(world.held, thing) for thing in things)
            pairs = zip(things, tasks, strict=True)
            return [t for t, task in pairs if t is not world.held and not task.obstacle(world)]
        return things

    def _is_central(self) -> bool:
        return self.world.locate(*self._viewpoints[self._here()])[0] <= _MIDDLE
