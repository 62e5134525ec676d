"""Questions about one toy, and about the whole house.

The wordings keep the noun in the singular, which is the only form that captions teach.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from keras_intraspeech.worlds.toyhouse import physics
from keras_intraspeech.worlds.toyhouse.expert import Expert
from keras_intraspeech.worlds.toyhouse.houses import Needs, pick
from keras_intraspeech.worlds.toyhouse.objects import COLORS, FURNITURE, ObjectSpec
from keras_intraspeech.worlds.toyhouse.scene import Thing
from keras_intraspeech.worlds.toyhouse.tasks.base import Action, Task, action, words
from keras_intraspeech.worlds.toyhouse.world import Event, World

NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()
_SPELLINGS = {"none": "zero", **{str(value): word for value, word in enumerate(NUMBERS)}}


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
        has_answer = spec.has_main_color or spec.own_color
        return None if has_answer else 'none of its parts has the colour "main"'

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
        places = [[t for t in world.toys if place_of(world, t) == name] for name in self.answers]
        if not all(places):
            return False
        kinds = dict.fromkeys([*self.arguments, *decoys])
        for kind, index in zip(kinds, rng.permutation(len(places)), strict=False):
            old, new = world.find(kind)[0], pick(rng, places[index])
            old.kind, new.kind = new.kind, old.kind
        return True

    def obstacle(self, world: World) -> str | None:
        toy = self.thing(world)
        if toy is world.held or place_of(world, toy) in self.answers:
            return None
        return f"the {toy.kind} stands on another toy, which is not among the answers"

    def is_trivial(self, world: World) -> bool:
        return self.thing(world) is world.held

    def stratum(self, world: World) -> Hashable:
        return place_of(world, self.thing(world))

    def expert(self, world: World, skills: Expert) -> Action:
        toy = self.thing(world)
        move = skills.empty_hands() or skills.look_at(toy)
        return action(physics.STOP, place_of(world, toy)) if move is None else action(move)

    def check(self, world: World, event: Event) -> bool | None:
        toy = self.thing(world)
        if event.grabbed and event.grabbed is not toy:
            return False
        if not event.text:
            return None
        return toy is not world.held and self.named_answer(event.text) == place_of(world, toy)


def place_of(world: World, toy: Thing) -> str:
    """What a toy stands on."""
    support = world.under(toy)
    return support.kind if support else "floor"


class Tally(Task):
    """A question whose answers stand for 0, 1, 2... of the target, in that order."""

    def answer(self, count: int) -> str:
        """The word for a count. The last answer stands for any that is higher."""
        return self.answers[min(count, len(self.answers) - 1)]

    def needs(self) -> Needs:
        return Needs()

    def cast(self, rng: np.random.Generator, known: Sequence[str], present: Sequence[str]) -> Needs:
        """Deals one count each to the target and some known kinds, unless `present` fixes it.

        Every house then holds a kind for each answer, and only the noun tells which is meant.
        """
        target = self.arguments[0]
        counts = rng.permutation(len(self.answers)).tolist()
        if target in present:
            counts.remove(min(present.count(target), len(counts) - 1))
            counts.insert(0, 0)
        foils = [kind for kind in known if kind != target and kind not in present]
        kinds = [target, *(foils[i] for i in rng.permutation(len(foils)))][: len(counts)]
        dealt = [kind for kind, count in zip(kinds, counts, strict=False) for _ in range(count)]
        return Needs(present=tuple(dealt), absent=tuple(kinds))

    def stratum(self, world: World) -> Hashable:
        return self.answer(len(world.find(self.arguments[0])))

    def check(self, world: World, event: Event) -> bool | None:
        return self.named_answer(event.text) == self.stratum(world) if event.text else None

    def seen(self, world: World, skills: Expert) -> list[Thing]:
        """The toys of the target's kind that the expert has seen."""
        return [toy for toy in world.find(self.arguments[0]) if skills.has_seen(toy)]


class AskExists(Tally):
    """The expert says yes once it has a good view of one, and no once it has looked everywhere."""

    name = "ask_exists"
    answers = ("no", "yes")
    wordings = (
        "is there a {0}",
        "is there a {0} here",
        "is there a {0} in the house",
        "is there a {0} anywhere",
        "is there a {0} please",
        "is there any {0} here",
        "is a {0} in the house",
        "can you see a {0}",
        "can you see a {0} anywhere",
        "can you find a {0}",
        "do you see a {0}",
        "do you see any {0} here",
        "do we have a {0}",
        "have we got a {0}",
        "does the house have a {0}",
        "tell me if there is a {0}",
        "please tell me if there is a {0}",
        "tell me whether there is a {0}",
        "can you tell me if we have a {0}",
        "do you know if there is a {0}",
        "say if you can see a {0}",
        "now say whether there is a {0}",
        "look around and say if there is a {0}",
        "i want to know if there is a {0}",
    )
    held_out_wordings = (
        "do we have a {0} in the house",
        "can you find a {0} here",
        "please say if there is a {0}",
        "do you know whether we have a {0}",
        "is there any {0} in this house",
        "look around and tell me if you see a {0}",
    )

    def expert(self, world: World, skills: Expert) -> Action:
        seen = self.seen(world, skills)
        if seen:
            nearest = min(seen, key=lambda toy: world.locate(toy.x, toy.z)[0])
            move = skills.empty_hands() or skills.look_at(nearest)
        else:
            move = skills.empty_hands() or skills.survey()
        return action(physics.STOP, self.answer(len(seen))) if move is None else action(move)


class AskCount(Tally):
    """The expert looks everywhere, then says how many it saw. Digits and "none" also answer."""

    name = "ask_count"
    answers = tuple(NUMBERS[:4])
    wordings = (
        "how many {0} toys are there",
        "how many {0} toys are here",
        "how many {0} toys are in the house",
        "how many {0} toys are there please",
        "how many {0} toys can you see",
        "how many {0} toys can you find",
        "how many {0} toys do you see",
        "how many {0} toys do we have",
        "how many of the toys are a {0}",
        "how many times can you see a {0}",
        "tell me how many {0} toys there are",
        "say how many {0} toys you see",
        "do you know how many {0} toys there are",
        "i want to know how many {0} toys we have",
        "count the {0} toys",
        "count every {0}",
        "count each {0} in the house",
        "please count the {0} toys",
        "can you count every {0}",
        "now count each {0}",
        "look around and count every {0}",
        "find every {0} and say how many",
        "what is the number of {0} toys",
        "tell me the number of {0} toys",
    )
    held_out_wordings = (
        "how many {0} toys have we got",
        "could you count the {0} toys",
        "please say how many {0} toys there are",
        "count every {0} you can see",
        "say the number of {0} toys in the house",
        "look around and tell me how many {0} toys",
    )

    def cast(self, rng: np.random.Generator, known: Sequence[str], present: Sequence[str]) -> Needs:
        count, most = present.count(self.arguments[0]), len(self.answers) - 1
        if count > most:
            raise ValueError(
                f"'present' has {count} of {self.target!r}, but answers stop at {most}."
            )
        return super().cast(rng, known, present)

    def obstacle(self, world: World) -> str | None:
        count, most = len(world.find(self.arguments[0])), len(self.answers) - 1
        return f"the house holds {count}, and the answers stop at {most}" if count > most else None

    def expert(self, world: World, skills: Expert) -> Action:
        move = skills.empty_hands() or skills.survey()
        if move is None:
            return action(physics.STOP, self.answer(len(self.seen(world, skills))))
        return action(move)

    def named_answer(self, text: str) -> str | None:
        said = {_SPELLINGS.get(word, word) for word in words(text)}
        numbers = {word for word in said if word in NUMBERS or word.isdigit()}
        return numbers.pop() if len(numbers) == 1 else None
