"""What the errands that carry a toy share: their rules, and their expert's first half."""

from collections.abc import Sequence

import numpy as np

from keras_intraspeech.worlds.toyhouse import physics
from keras_intraspeech.worlds.toyhouse.errands import covered
from keras_intraspeech.worlds.toyhouse.expert import Expert
from keras_intraspeech.worlds.toyhouse.scene import Thing
from keras_intraspeech.worlds.toyhouse.task import Action, Task, action
from keras_intraspeech.worlds.toyhouse.world import Event, Landing, World

_MAX_DECOYS = 3  # Each more makes a fair house rarer.


class Delivery(Task):
    """Lifting a wrong toy fails, and the first put-down of the target decides.

    A toy that is in hand when the order comes may be put down first.
    """

    carries = True

    def accepts(self, world: World, landing: Landing) -> bool:
        """Whether the target is delivered if it is left here."""
        raise NotImplementedError

    def deliver(self, world: World, skills: Expert) -> int:
        """The expert's move while it holds the target."""
        raise NotImplementedError

    def spoils(self, world: World, landing: Landing) -> bool:
        """Whether another toy must not be left here."""
        return False

    def obstacle(self, world: World) -> str | None:
        return covered(world, self.thing(world))

    def is_trivial(self, world: World) -> bool:
        return self._is_there(world, self.thing(world))

    def stage(self, rng: np.random.Generator, world: World, decoys: Sequence[str]) -> bool:
        # Were only the named toy kept from its goal, "the strange one that is not there yet"
        # would beat a coin toss.
        twins = [
            type(self)(*(decoy if name == named else name for name in self.arguments))
            for named in self.arguments
            if named in decoys
            for decoy in [kind for kind in decoys if kind not in self.arguments][:_MAX_DECOYS]
        ]
        return all(Task.stage(task, rng, world, ()) for task in (self, *twins))

    def expert(self, world: World, skills: Expert) -> Action:
        toy = self.thing(world)
        if world.held is toy:
            return action(self.deliver(world, skills))
        if world.held and (landing := world.landing()) and self.spoils(world, landing):
            return action(physics.TURN_RIGHT)
        return action(skills.empty_hands() or skills.approach(toy) or physics.GRAB)

    def check(self, world: World, event: Event) -> bool | None:
        toy = self.thing(world)
        if event.grabbed and event.grabbed is not toy:
            return False
        if event.released is toy:
            receiver = world.person if event.handed else world.under(toy)
            return self.accepts(world, Landing(toy.x, toy.z, receiver))
        return False if event.released and self.obstacle(world) else None

    def chosen(self, world: World, event: Event) -> str | None:
        return self.target if event.released is self.thing(world) else super().chosen(world, event)

    def chosen_destination(self, world: World, event: Event) -> str | None:
        toy = self.thing(world)
        if event.released is not toy:
            return None
        return self.name_place(world, toy, event.handed)

    def name_place(self, world: World, toy: Thing, handed: bool) -> str | None:
        """What the target was put down on, in the terms of this task's destinations."""
        receiver = world.person if handed else world.under(toy)
        return receiver.kind if receiver else "floor"

    def chance_floor(self, world: World) -> float:
        rivals = [toy for toy in world.toys if toy.kind not in self.arguments]
        return 1.0 / (1 + sum(not self._is_there(world, toy) for toy in rivals))

    def _is_there(self, world: World, toy: Thing) -> bool:
        here = Landing(toy.x, toy.z, world.under(toy))
        return toy is not world.held and self.accepts(world, here)
