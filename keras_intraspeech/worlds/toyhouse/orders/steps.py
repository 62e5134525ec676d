"""The short sentences in which an agent restates an order."""

from dataclasses import dataclass
from typing import Self

from keras_intraspeech.worlds.toyhouse.scene import Thing
from keras_intraspeech.worlds.toyhouse.world import World

GO, LIFT, HAND = "go to", "lift", "hand to"
PUT_ON, PUT_NEAR, PUT_IN, PUT_DOWN = "put on", "put near", "put in", "put down"
COLOR, PLACE, ROOM, ANY, COUNT = "color of", "place of", "room of", "any", "count"
DELIVERIES = PUT_ON, PUT_NEAR, PUT_IN, HAND
VERBS = GO, LIFT, PUT_DOWN, *DELIVERIES, COLOR, PLACE, ROOM, ANY, COUNT


@dataclass(frozen=True)
class Step:
    """One thing to do, such as "lift red ball" or "put on bed".

    Attributes:
        verb: One of those above.
        name: Of a kind of thing, or of a room.
        color: Narrows the name down.
        negated: Whether the thing has any colour but that.
        expected: Turns a question into one of yes or no: is this its answer?
    """

    verb: str
    name: str = ""
    color: str = ""
    negated: bool = False
    expected: str = ""

    @classmethod
    def read(cls, text: str) -> Self:
        """Undoes `str`."""
        text, _, expected = text.partition(" is ")
        if not (verb := next((v for v in VERBS if f"{text} ".startswith(f"{v} ")), "")):
            raise ValueError(f"{text!r} begins with none of: {', '.join(VERBS)}.")
        negation, color, name = ["", "", "", *text.removeprefix(verb).split()][-3:]
        return cls(verb, name, color, bool(negation), expected)

    @property
    def phrase(self) -> str:
        """What it is about."""
        return " ".join(filter(None, ("not" * self.negated, self.color, self.name)))

    def __str__(self) -> str:
        return f"{self.verb} {self.phrase}".strip() + f" is {self.expected}" * bool(self.expected)

    def things(self, world: World) -> list[Thing]:
        """All those that it could be about."""
        found = world.find(self.name)
        return [t for t in found if not self.color or (t.color == self.color) != self.negated]
