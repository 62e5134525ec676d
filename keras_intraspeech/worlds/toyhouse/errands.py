"""Errands that end at one toy: going to it, and lifting it."""

from keras_intraspeech.worlds.toyhouse import physics
from keras_intraspeech.worlds.toyhouse.expert import Expert
from keras_intraspeech.worlds.toyhouse.scene import Thing
from keras_intraspeech.worlds.toyhouse.task import Action, Task, action
from keras_intraspeech.worlds.toyhouse.world import Event, World


def covered(world: World, toy: Thing) -> str | None:
    """The obstacle, if another toy stands on this one."""
    top = world.toy_on(toy)
    return f"the {top.kind} stands on the {toy.kind}, and must be moved first" if top else None


class Go(Task):
    """Judged at the first `stop` with a toy in front."""

    name = "go"
    wordings = (
        "go to the {0}",
        "go over to the {0}",
        "go up to the {0}",
        "go and stand by the {0}",
        "go to the {0} and stop",
        "please go to the {0}",
        "can you go to the {0}",
        "walk to the {0}",
        "walk over to the {0}",
        "walk up to the {0}",
        "could you walk to the {0} please",
        "move to the {0}",
        "move close to the {0}",
        "head to the {0}",
        "head over to the {0}",
        "approach the {0}",
        "stand in front of the {0}",
        "stand next to the {0}",
        "stop in front of the {0}",
        "find the {0} and go to it",
        "find the {0} and stand by it",
        "make your way to the {0}",
        "i want you to go to the {0}",
        "now go to the {0}",
    )
    held_out_wordings = (
        "please walk up to the {0}",
        "could you head over to the {0}",
        "now move next to the {0}",
        "find the {0} and walk to it",
        "i want you to approach the {0}",
        "walk to the {0} and stop there",
    )

    def expert(self, world: World, skills: Expert) -> Action:
        return action(skills.empty_hands() or skills.approach(self.thing(world)) or physics.STOP)

    def check(self, world: World, event: Event) -> bool | None:
        return None if event.stopped_at is None else self.chosen(world, event) == self.target

    def chosen(self, world: World, event: Event) -> str | None:
        # To stop at a stack is to stop at both of its toys.
        if event.stopped_at and event.stopped_at.support == self.thing(world).id:
            return self.target
        return super().chosen(world, event)


class Lift(Task):
    """The first toy that is grabbed decides."""

    name = "lift"
    wordings = (
        "lift the {0}",
        "lift up the {0}",
        "lift the {0} up",
        "lift the {0} please",
        "please lift the {0}",
        "can you lift the {0}",
        "now lift the {0}",
        "i want you to lift the {0}",
        "find the {0} and lift it",
        "pick up the {0}",
        "pick the {0} up",
        "please pick up the {0}",
        "could you pick up the {0} please",
        "go and pick up the {0}",
        "find the {0} and pick it up",
        "grab the {0}",
        "can you grab the {0}",
        "look for the {0} and grab it",
        "take the {0}",
        "take hold of the {0}",
        "hold the {0}",
        "hold up the {0}",
        "raise the {0}",
        "get the {0}",
    )
    held_out_wordings = (
        "could you lift up the {0}",
        "now pick the {0} up please",
        "i want you to grab the {0}",
        "look for the {0} and pick it up",
        "go and get the {0}",
        "can you raise the {0} please",
    )

    def obstacle(self, world: World) -> str | None:
        return covered(world, self.thing(world))

    def expert(self, world: World, skills: Expert) -> Action:
        return action(skills.empty_hands() or skills.approach(self.thing(world)) or physics.GRAB)

    def check(self, world: World, event: Event) -> bool | None:
        return None if event.grabbed is None else event.grabbed.kind == self.target
