"""Questions about one toy: its colour, and what it stands on."""

from collections.abc import Hashable, Sequence

import numpy as np

from keras_intraspeech.worlds.toyhouse import physics
from keras_intraspeech.worlds.toyhouse.catalogue import COLORS, FURNITURE
from keras_intraspeech.worlds.toyhouse.expert import Expert
from keras_intraspeech.worlds.toyhouse.houses import Needs, pick
from keras_intraspeech.worlds.toyhouse.objects import ObjectSpec
from keras_intraspeech.worlds.toyhouse.scene import Thing
from keras_intraspeech.worlds.toyhouse.task import Action, Task, action
from keras_intraspeech.worlds.toyhouse.world import Event, World


class AskColor(Task):
    """The first thing said is the answer, and it must name exactly one colour."""

    name = "ask_color"
    answers = tuple(COLORS)
    wordings = (
        "what color is the {0}",
        "what colour is the {0}",
        "which color is the {0}",
        "which colour is the {0}",
        "what is the color of the {0}",
        "what is the colour of the {0}",
        "what color does the {0} have",
        "the {0} is what color",
        "tell me the color of the {0}",
        "tell me the colour of the {0}",
        "tell me what color the {0} is",
        "please tell me the color of the {0}",
        "can you tell me the color of the {0}",
        "do you know what color the {0} is",
        "can you see what color the {0} is",
        "say the color of the {0}",
        "say what color the {0} is",
        "name the color of the {0}",
        "now name the colour of the {0}",
        "find the {0} and say its color",
        "find the {0} and tell me its color",
        "look at the {0} and name its color",
        "i want to know the color of the {0}",
        "what color is the {0} please",
    )
    held_out_wordings = (
        "can you name the color of the {0}",
        "please say what colour the {0} is",
        "do you know the colour of the {0}",
        "look at the {0} and tell me its colour",
        "the {0} is which color",
        "now tell me which color the {0} is",
    )

    @classmethod
    def objection(cls, spec: ObjectSpec) -> str | None:
        return None if spec.has_main_color else 'none of its parts has the colour "main"'

    def expert(self, world: World, skills: Expert) -> Action:
        toy = self.thing(world)
        move = skills.empty_hands() or skills.look_at(toy)
        return action(physics.STOP, toy.color) if move is None else action(move)

    def check(self, world: World, event: Event) -> bool | None:
        return self.named_answer(event.text) == self.thing(world).color if event.text else None


class AskWhere(Task):
    """The answer is what the toy stands on when it is given.

    Lifting another toy fails, or else clearing the furniture would make "floor" always right.
    """

    name = "ask_where"
    answers = ("floor", *FURNITURE)
    wordings = (
        "where is the {0}",
        "where is the {0} now",
        "where is the {0} please",
        "where is the {0} standing",
        "the {0} is where",
        "where can i find the {0}",
        "where did i leave the {0}",
        "tell me where the {0} is",
        "please tell me where the {0} is",
        "can you tell me where the {0} is",
        "do you know where the {0} is",
        "can you see where the {0} is",
        "say where the {0} is",
        "now say where the {0} stands",
        "i want to know where the {0} is",
        "find the {0} and say where it is",
        "find the {0} and tell me where it is",
        "look for the {0} and say where it stands",
        "what is the {0} on",
        "what is the {0} standing on",
        "what does the {0} stand on",
        "what is under the {0}",
        "tell me what the {0} is on",
        "say what the {0} is standing on",
    )
    held_out_wordings = (
        "could you say where the {0} is",
        "where does the {0} stand",
        "do you know what the {0} is on",
        "now tell me where the {0} is standing",
        "look for the {0} and tell me where it is",
        "please say what is under the {0}",
    )

    def cast(self, rng: np.random.Generator, known: Sequence[str], present: Sequence[str]) -> Needs:
        return Needs(self.needs().unique, tuple(kind for kind in FURNITURE if kind not in present))

    def stage(self, rng: np.random.Generator, world: World, decoys: Sequence[str]) -> bool:
        # Every answer has a toy before one is drawn, so the look of the house says nothing.
        places = [[t for t in world.toys if _place(world, t) == name] for name in self.answers]
        if not all(places):
            return False
        kinds = dict.fromkeys([*self.arguments, *decoys])
        for kind, index in zip(kinds, rng.permutation(len(places)), strict=False):
            old, new = world.find(kind)[0], pick(rng, places[index])
            old.kind, new.kind = new.kind, old.kind
        return True

    def obstacle(self, world: World) -> str | None:
        toy = self.thing(world)
        if toy is world.held or _place(world, toy) in self.answers:
            return None
        return f"the {toy.kind} stands on another toy, which is not among the answers"

    def is_trivial(self, world: World) -> bool:
        return self.thing(world) is world.held

    def stratum(self, world: World) -> Hashable:
        return _place(world, self.thing(world))

    def expert(self, world: World, skills: Expert) -> Action:
        toy = self.thing(world)
        move = skills.empty_hands() or skills.look_at(toy)
        return action(physics.STOP, _place(world, toy)) if move is None else action(move)

    def check(self, world: World, event: Event) -> bool | None:
        toy = self.thing(world)
        if event.grabbed and event.grabbed is not toy:
            return False
        if not event.text:
            return None
        return toy is not world.held and self.named_answer(event.text) == _place(world, toy)


def _place(world: World, toy: Thing) -> str:
    support = world.under(toy)
    return support.kind if support else "floor"
