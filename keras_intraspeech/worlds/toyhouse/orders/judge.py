"""A task that is any list of steps, with a reason for each failure."""

from keras_intraspeech.worlds.toyhouse.objects import ROOM_NAMES
from keras_intraspeech.worlds.toyhouse.orders import steps
from keras_intraspeech.worlds.toyhouse.orders.steps import Step
from keras_intraspeech.worlds.toyhouse.scene import Thing
from keras_intraspeech.worlds.toyhouse.tasks import PutNear
from keras_intraspeech.worlds.toyhouse.tasks.base import Task, words
from keras_intraspeech.worlds.toyhouse.tasks.questions import NUMBERS, place_of
from keras_intraspeech.worlds.toyhouse.world import Event, Landing, World

_BESIDE, _AHEAD = 2.0, 35.0  # Metres from a piece of furniture, and degrees off the view's centre.


class FollowSteps(Task):
    """Each step is judged as its own task would be, and they must come in order.

    A step about something that is not there is won by saying so, with its name, and that ends the
    order. After a failure, `memory["reason"]` says what went wrong.
    """

    name, slots, wordings = "steps", (), ("",)

    def __init__(self, *sentences: str) -> None:
        super().__init__()
        self.steps = list(map(Step.read, sentences))
        self.memory = {"at": 0, "reason": ""}

    def stackable(self, world: World) -> Thing | None:
        step = self.steps[min(self.memory["at"], len(self.steps) - 1)]
        stacks = step.verb == steps.PUT_ON and any(t in world.toys for t in step.things(world))
        return world.held if stacks else None

    def check(self, world: World, event: Event) -> bool | None:
        held = event.released or (None if event.grabbed else world.held)
        while (step := self.steps[self.memory["at"]]).verb in (steps.LIFT, steps.GO):
            # What is in hand already needs no fetching.
            if held not in step.things(world):
                break
            self.memory["at"] += 1
            if self.memory["at"] == len(self.steps):
                return True
        outcome = _outcome(step, world, event)
        if isinstance(outcome, str):
            self.memory["reason"] = outcome
            return False
        self.memory["at"] += outcome
        world.stackable = self.stackable(world)
        is_over = self.memory["at"] == len(self.steps) or (outcome and _is_vain(step, world, event))
        return True if is_over else None


def _lacks_a_toy(step: Step, world: World, event: Event) -> bool:
    return step.verb in (*steps.DELIVERIES, steps.PUT_DOWN) and not (world.held or event.released)


def _is_vain(step: Step, world: World, event: Event) -> bool:
    if _lacks_a_toy(step, world, event):
        return True
    is_there = step.things(world) or step.name in (room.name for room in world.house.rooms)
    return not is_there and step.verb not in (steps.ANY, steps.COUNT, steps.PUT_DOWN)


def _outcome(step: Step, world: World, event: Event) -> bool | str:
    """Says whether the step is now done, or else why it has failed."""
    things, said = step.things(world), words(event.text)
    if event.grabbed:
        is_right = step.verb == steps.LIFT and event.grabbed in things
        return is_right or f"it lifted {_called(event.grabbed)}"
    if _is_vain(step, world, event):
        if _lacks_a_toy(step, world, event):
            return "holding" in said or bool(said) and "there is no toy in its hands"
        return {"cannot", step.name} <= said or bool(said) and f"there is no {step.phrase}"
    if answers := _answers(step, world, things):
        right = " or ".join(sorted(answers))
        return len(said) == 1 and said <= answers or bool(said) and f"the right answer was {right}"
    if event.released and step.verb in (*steps.DELIVERIES, steps.PUT_DOWN):
        return _delivered(step, world, event, event.released)
    if step.verb == steps.GO:
        if step.name in ROOM_NAMES and world.room() == step.name:
            return True
        ways = [world.locate(t.x, t.z) for t in things if t not in world.toys]
        if event.move == "stop" and ways:
            is_there = any(m <= _BESIDE and abs(a) <= _AHEAD for m, a in ways)
            return is_there or f"it stopped away from the {step.phrase}"
        if (toy := event.stopped_at) and things:
            return toy in things or world.under(toy) in things or f"it stopped at {_called(toy)}"
    return bool(said) and f"it had not finished '{step}'"


def _answers(step: Step, world: World, things: list[Thing]) -> set[str]:
    count = len(things) + sum(room.name == step.name for room in world.house.rooms)
    answers = {
        steps.ANY: {"yes" if count else "no"},
        steps.COUNT: {NUMBERS[min(count, len(NUMBERS) - 1)]},
        steps.COLOR: {thing.color for thing in things},
        steps.PLACE: {"hands" if t is world.held else place_of(world, t) for t in things},
        steps.ROOM: {world.room(thing) for thing in things},
    }.get(step.verb, set())
    return {"yes" if a == step.expected else "no" for a in answers} if step.expected else answers


def _delivered(step: Step, world: World, event: Event, toy: Thing) -> bool | str:
    things, under = step.things(world), world.person if event.handed else world.under(toy)
    if step.verb == steps.PUT_NEAR:
        landing = Landing(toy.x, toy.z, under)
        is_right = any(
            PutNear.about(toy, t).accepts(world, landing) for t in things if t is not toy
        )
    else:
        is_right = step.verb == steps.PUT_DOWN or under in things or world.room(toy) == step.name
    place = "with the person" if event.handed else f"on the {place_of(world, toy)}"
    return is_right or f"it left {_called(toy)} {place}, in the {world.room(toy)}"


def _called(toy: Thing) -> str:
    return f"the {toy.color} {toy.kind}"
