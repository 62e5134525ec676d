"""A grammar of true captions that name only one or two of the things in view.

It has no word for left or right, so a mirrored frame keeps its caption.
"""

import math
import re
from collections.abc import Collection, Sequence

import numpy as np

from keras_intraspeech.worlds.toyhouse.houses import pick
from keras_intraspeech.worlds.toyhouse.objects import AVATAR, COLORS, FURNITURE, ROOM_NAMES
from keras_intraspeech.worlds.toyhouse.scene import Thing
from keras_intraspeech.worlds.toyhouse.world import IN_VIEW, World

MAX_WORDS = 13
NOTICEABLE = 25  # Pixels.
NEXT_TO = 1.15  # Metres between centres.
NEAR = 1.7
DOORWAY = "doorway"
PLAIN_WORDS = frozenset(
    [*COLORS, *"brown gray grey see sees look looks looking holding carrying picked room".split()]
)
"""The words of Toyhouse that name no shape. Add them to a tokenizer's stop words.

Colours are among them: they are soon learned from whole sentences, and with few captions they let
a trunk memorise its pictures.
"""

_OPENERS = (
    *("", "", "", "", "", "i can see", "i can see", "there is", "there is", "i see", "i see"),
    *("here is", "i am looking at", "in front of me is", "this room has"),
)
_HOLDING = ("i am holding", "i am holding", "i am carrying", "i have picked up")
_ROOM_OPENERS = ("i am in the", "this is the", "i can see the")
_JOINING_WORDS = "a an and the on in floor next to near beside close"
_SOUNDS_LIKE_A_VOWEL = re.compile(r"(?!uni|uk|uf|us[aeu]|ut|eu|ewe)[aeiou]|hour")


def caption_words() -> set[str]:
    """Every word of the grammar but the kinds of toy."""
    phrases = (*_OPENERS, *_HOLDING, *_ROOM_OPENERS, _JOINING_WORDS)
    return {*" ".join(phrases).split(), *COLORS, *FURNITURE, *ROOM_NAMES, AVATAR}


def article(phrase: str) -> str:
    """The indefinite article that goes before a phrase."""
    return "an" if _SOUNDS_LIKE_A_VOWEL.match(phrase) else "a"


def describe(
    world: World, rng: np.random.Generator, known: Collection[str], mention: str | None = None
) -> str:
    """Captions the current frame.

    Args:
        world: What is in view.
        rng: Chooses what to name and how.
        known: The kinds of toy that may be named unasked.
        mention: A kind that must be named.
    """
    toys = [t for t in world.toys if t.kind in known and world.pixels(t) >= NOTICEABLE]
    if mention is not None:
        shown = [thing for thing in world.find(mention) if world.pixels(thing) >= IN_VIEW]
        if not shown:
            raise ValueError(f"Cannot mention {mention!r}: none is in view.")
        named = [_notice(world, rng, [t for t in shown if world.pixels(t) >= NOTICEABLE] or shown)]
    elif toys:
        named = [_notice(world, rng, toys)]
    else:
        return _describe_scenery(world, rng)
    others = [toy for toy in toys if toy is not named[0]]
    if others and rng.random() < 0.44:
        named.append(_notice(world, rng, others))
        if mention is not None and rng.random() < 0.5:
            named.reverse()
        named.sort(key=lambda toy: toy is not world.held)
    while len((caption := _sentence(world, rng, named)).split()) > MAX_WORDS:
        pass
    return caption


def describe_place(world: World, rng: np.random.Generator) -> str:
    """Now and then captions a doorway, furniture, the person or the room, and else returns ""."""
    rooms = [room.name for room in world.house.rooms]
    here, luck = rooms.index(world.room()), rng.random()
    for way in world.house.doorways:
        distance, angle = world.locate(way.x, way.z)
        if here in way.rooms and distance > 0.6 and abs(angle) < 33 and luck > 0.6:
            beyond = f" to the {rooms[sum(way.rooms) - here]}" * (luck > 0.75)
            return f"{pick(rng, _OPENERS)} a {DOORWAY}{beyond}".strip()
    if luck < 0.06:
        return f"{pick(rng, _ROOM_OPENERS)} {rooms[here]}"
    is_company = world.person and world.pixels(world.person) >= NOTICEABLE
    return _describe_scenery(world, rng) if luck < (0.4 if is_company else 0.16) else ""


def _notice(world: World, rng: np.random.Generator, things: Sequence[Thing]) -> Thing:
    weights = np.cumsum([math.sqrt(world.pixels(thing)) for thing in things])
    return things[int(np.searchsorted(weights, rng.random() * weights[-1]))]


def _sentence(world: World, rng: np.random.Generator, named: list[Thing]) -> str:
    first, second = named[0], named[1] if len(named) > 1 else None
    if first is world.held:
        words = [pick(rng, _HOLDING), _noun(world, rng, first)]
        if second:
            words += ["and", pick(rng, ("i can see", "i see", "there is"))]
            words.append(_noun(world, rng, second))
    else:
        words = [_opener(world, rng, named), _noun(world, rng, first)]
        if second is None:
            words.append(_support(world, rng, first, 0.45))
        elif (link := _nearness(rng, first, second)) and rng.random() < 0.6:
            words += [link, _noun(world, rng, second)]
        else:
            # A support at the end reads as if it held both toys, so it must.
            shared = first.support == second.support
            words += [_support(world, rng, first, 0.0 if shared else 0.2), "and"]
            words += [_noun(world, rng, second), _support(world, rng, second, 0.3 * shared)]
    if rng.random() < 0.06 and "room" not in words[0] and _in_this_room(world, named):
        words.append(f"in the {world.room()}")
    return " ".join(word for word in words if word)


def _in_this_room(world: World, things: list[Thing]) -> bool:
    return all(world.room(thing) == world.room() for thing in things)


def _opener(world: World, rng: np.random.Generator, named: list[Thing]) -> str:
    opener = pick(rng, _OPENERS)
    return "" if "room" in opener and not _in_this_room(world, named) else opener


def _noun(world: World, rng: np.random.Generator, thing: Thing, colored: float = 0.92) -> str:
    color = world.color(thing) if thing.kind != AVATAR and rng.random() < colored else None
    phrase = f"{color} {thing.kind}" if color else thing.kind
    return f"{article(phrase)} {phrase}"


def _support(world: World, rng: np.random.Generator, toy: Thing, chance: float) -> str:
    if toy not in world.toys or rng.random() >= chance:
        return ""
    if toy.support is None:
        return "on the floor"
    piece = world.house.things[toy.support]
    # A toy underneath may be of a kind that must not be named.
    if piece.kind not in FURNITURE or world.pixels(piece) < NOTICEABLE:
        return ""
    return f"on {_noun(world, rng, piece, 1.0)}" if rng.random() < 0.3 else f"on the {piece.kind}"


def _nearness(rng: np.random.Generator, a: Thing, b: Thing) -> str:
    if a.support == b.id or b.support == a.id:
        return "on" if a.support == b.id else ""
    distance = math.hypot(a.x - b.x, a.z - b.z)
    if distance <= NEXT_TO:
        return pick(rng, ("next to", "next to", "beside", "near"))
    return pick(rng, ("near", "near", "close to")) if distance <= NEAR else ""


def _describe_scenery(world: World, rng: np.random.Generator) -> str:
    scenery = [*world.furniture, *([world.person] if world.person else [])]
    shown = [thing for thing in scenery if world.pixels(thing) >= NOTICEABLE]
    if shown:
        return _sentence(world, rng, [_notice(world, rng, shown)])
    return f"{pick(rng, _ROOM_OPENERS)} {world.room()}"
