"""Errands that carry a toy: onto something, near another toy, to the person or to a room."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from keras_intraspeech.worlds.toyhouse import physics
from keras_intraspeech.worlds.toyhouse.expert import Expert
from keras_intraspeech.worlds.toyhouse.objects import FURNITURE
from keras_intraspeech.worlds.toyhouse.scene import Thing
from keras_intraspeech.worlds.toyhouse.tasks.errands import Delivery, covered, place
from keras_intraspeech.worlds.toyhouse.world import Landing, World

NEAR = 1.25  # Metres between centres, which leaves a gap of one toy's width.
_SURELY_NEAR = NEAR - physics.STRIDE


class PutOn(Delivery):
    """The destination is a piece of furniture, or a toy that the target is stacked on."""

    name = "put_on"
    slots = ("toy", "toy or furniture")
    wordings = (
        "put the {0} on the {1}",
        "put the {0} onto the {1}",
        "put the {0} on top of the {1}",
        "put the {0} down on the {1}",
        "please put the {0} on the {1}",
        "can you put the {0} on the {1}",
        "now put the {0} on the {1}",
        "i want you to put the {0} on the {1}",
        "place the {0} on the {1}",
        "place the {0} on top of the {1}",
        "could you place the {0} on the {1} please",
        "set the {0} on the {1}",
        "set the {0} down on the {1}",
        "leave the {0} on the {1}",
        "move the {0} onto the {1}",
        "lift the {0} onto the {1}",
        "stand the {0} on the {1}",
        "find the {0} and put it on the {1}",
        "take the {0} and put it on the {1}",
        "pick up the {0} and place it on the {1}",
        "grab the {0} and set it on the {1}",
        "the {0} goes on the {1}",
        "i want the {0} on the {1}",
        "get the {0} onto the {1}",
    )
    held_out_wordings = (
        "please set the {0} on top of the {1}",
        "can you move the {0} onto the {1}",
        "now place the {0} down on the {1}",
        "find the {0} and leave it on the {1}",
        "the {0} goes on top of the {1}",
        "could you put the {0} onto the {1}",
    )

    def obstacle(self, world: World) -> str | None:
        toy, base = self.thing(world), self.thing(world, 1)
        if reason := super().obstacle(world):
            return reason
        if world.under(toy) is base:
            return None
        if base.kind in FURNITURE:
            return None if world.free_spots(base) else f"the {base.kind} is full"
        if base is not world.held and world.under(base) in world.toys:
            return f"the {base.kind} stands on another toy, and a stack is two high at most"
        return covered(world, base)

    def stratum(self, world: World) -> Hashable:
        return self.destination in FURNITURE

    def stackable(self, world: World) -> Thing | None:
        return None if self.destination in FURNITURE else self.thing(world)

    def accepts(self, world: World, landing: Landing) -> bool:
        return landing.receiver is self.thing(world, 1)

    def spoils(self, world: World, landing: Landing) -> bool:
        return self.accepts(world, landing)

    def deliver(self, world: World, skills: Expert) -> int:
        base = self.thing(world, 1)
        if base.kind not in FURNITURE:
            return skills.approach(base) or physics.PUT_DOWN
        if not (skills.has_seen(base) and (spots := world.free_spots(base))):
            return skills.search()
        spot = min(spots, key=lambda spot: world.locate(*spot)[0])
        return place(skills, spot, lambda landing: self.accepts(world, landing))


class PutNear(Delivery):
    """The target must be left within `NEAR` of the other toy, with no wall between."""

    name = "put_near"
    slots = ("toy", "toy")
    wordings = (
        "put the {0} near the {1}",
        "put the {0} next to the {1}",
        "put the {0} beside the {1}",
        "put the {0} by the {1}",
        "put the {0} close to the {1}",
        "put the {0} down near the {1}",
        "please put the {0} near the {1}",
        "can you put the {0} next to the {1}",
        "now put the {0} beside the {1}",
        "i want you to put the {0} near the {1}",
        "place the {0} near the {1}",
        "place the {0} next to the {1}",
        "could you place the {0} by the {1} please",
        "set the {0} down beside the {1}",
        "leave the {0} by the {1}",
        "move the {0} close to the {1}",
        "move the {0} next to the {1}",
        "drop the {0} near the {1}",
        "find the {0} and put it near the {1}",
        "take the {0} and put it by the {1}",
        "pick up the {0} and place it beside the {1}",
        "grab the {0} and set it near the {1}",
        "the {0} goes next to the {1}",
        "i want the {0} near the {1}",
    )
    held_out_wordings = (
        "please set the {0} close to the {1}",
        "can you move the {0} near the {1}",
        "now place the {0} down by the {1}",
        "find the {0} and leave it beside the {1}",
        "the {0} goes near the {1}",
        "could you drop the {0} next to the {1}",
    )

    def obstacle(self, world: World) -> str | None:
        toy, other = self.thing(world), self.thing(world, 1)
        base = world.under(other)
        has_spot = base and base.kind in FURNITURE and world.free_spots(base)
        has_floor = any(world.has_floor_by(other, toy, metres) for metres in (0.6, 0.8))
        if other is world.held or has_spot or has_floor:
            return super().obstacle(world)
        return f"the {other.kind} has no free place beside it"

    def stage(self, rng: np.random.Generator, world: World, decoys: Sequence[str]) -> bool:
        # No one place may be near both an unfamiliar destination and its decoy.
        other = self.thing(world, 1)
        rivals = [t for t in world.toys if t.kind in decoys and t.kind not in self.arguments]
        if other.kind in decoys and any(
            math.dist((other.x, other.z), (toy.x, toy.z)) <= 2 * NEAR for toy in rivals[:1]
        ):
            return False
        return super().stage(rng, world, decoys)

    def accepts(self, world: World, landing: Landing, within: float = NEAR) -> bool:
        other = self.thing(world, 1)
        x, _, z = world.position(other)
        return math.dist((x, z), (landing.x, landing.z)) <= within and physics.in_sight(
            world.walls, x, z, landing.x, landing.z
        )

    def name_place(self, world: World, toy: Thing, handed: bool) -> str | None:
        """The nearest other toy, if any is near."""
        gaps = [
            (math.dist((toy.x, toy.z), (other.x, other.z)), other.kind)
            for other in world.toys
            if other is not toy and physics.in_sight(world.walls, toy.x, toy.z, other.x, other.z)
        ]
        gap, kind = min(gaps, default=(math.inf, None))
        return kind if gap <= NEAR else None

    def deliver(self, world: World, skills: Expert) -> int:
        other = self.thing(world, 1)
        if not skills.has_seen(other):
            return skills.search()
        # A toy lands about a metre ahead, so the expert stops short of the other one.
        return place(
            skills,
            (other.x, other.z),
            lambda landing: self.accepts(world, landing, _SURELY_NEAR),
            nearest=1.7,
            furthest=2.1,
        )


class HandMe(Delivery):
    """The speaker is the person in the house."""

    name = "hand_me"
    wordings = (
        "hand me the {0}",
        "hand the {0} to me",
        "hand me the {0} please",
        "please hand me the {0}",
        "can you hand me the {0}",
        "now hand me the {0}",
        "hand over the {0}",
        "give me the {0}",
        "give the {0} to me",
        "please give me the {0}",
        "could you give me the {0} please",
        "i want you to give me the {0}",
        "bring me the {0}",
        "bring the {0} to me",
        "bring the {0} over to me",
        "can you bring me the {0}",
        "pass me the {0}",
        "pass the {0} to me",
        "fetch me the {0}",
        "go and fetch me the {0}",
        "find the {0} and give it to me",
        "find the {0} and bring it to me",
        "pick up the {0} and hand it to me",
        "grab the {0} and pass it to me",
    )
    held_out_wordings = (
        "could you pass me the {0}",
        "now bring me the {0} please",
        "i want you to hand me the {0}",
        "take the {0} and give it to me",
        "please fetch the {0} for me",
        "hand the {0} over to me",
    )

    def obstacle(self, world: World) -> str | None:
        if world.person is None:
            return "nobody is there to take it"
        if not world.has_floor_by(world.person, self.thing(world)):
            return "the person has no free floor to put it on"
        return super().obstacle(world)

    def accepts(self, world: World, landing: Landing) -> bool:
        return landing.receiver is not None and landing.receiver is world.person

    def spoils(self, world: World, landing: Landing) -> bool:
        return self.accepts(world, landing)

    def deliver(self, world: World, skills: Expert) -> int:
        person = world.person
        if not (person and skills.has_seen(person)):
            return skills.search()
        return place(skills, (person.x, person.z), lambda landing: self.accepts(world, landing))


class TakeToRoom(Delivery):
    """The target must be put down in the room, which its floor identifies."""

    name = "take_to_room"
    slots = ("toy", "room")
    rooms = (2, 3)
    wordings = (
        "take the {0} to the {1}",
        "take the {0} into the {1}",
        "take the {0} over to the {1}",
        "please take the {0} to the {1}",
        "can you take the {0} to the {1}",
        "now take the {0} to the {1}",
        "i want you to take the {0} to the {1}",
        "carry the {0} to the {1}",
        "carry the {0} into the {1}",
        "could you carry the {0} to the {1} please",
        "bring the {0} to the {1}",
        "bring the {0} into the {1}",
        "move the {0} to the {1}",
        "move the {0} into the {1}",
        "put the {0} in the {1}",
        "put the {0} down in the {1}",
        "leave the {0} in the {1}",
        "drop the {0} in the {1}",
        "find the {0} and take it to the {1}",
        "find the {0} and leave it in the {1}",
        "pick up the {0} and carry it to the {1}",
        "grab the {0} and put it in the {1}",
        "the {0} goes in the {1}",
        "i want the {0} in the {1}",
    )
    held_out_wordings = (
        "please carry the {0} over to the {1}",
        "can you move the {0} into the {1}",
        "now put the {0} in the {1}",
        "grab the {0} and bring it to the {1}",
        "could you leave the {0} in the {1}",
        "place the {0} in the {1} please",
    )

    def obstacle(self, world: World) -> str | None:
        return (
            "the house has only one room" if len(world.house.rooms) < 2 else super().obstacle(world)
        )

    def accepts(self, world: World, landing: Landing) -> bool:
        return world.room(landing) == self.destination

    def name_place(self, world: World, toy: Thing, handed: bool) -> str | None:
        return world.room(toy)

    def deliver(self, world: World, skills: Expert) -> int:
        landing = world.landing()
        if world.room() == self.destination and landing and self.accepts(world, landing):
            return physics.PUT_DOWN
        return skills.enter(self.arguments[1]) or physics.TURN_RIGHT
