"""Random orders in everyday words, each with the steps that it asks for."""

import random
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import resources
from typing import NamedTuple, TypeVar

from keras_intraspeech.worlds.toyhouse.objects import AVATAR, COLORS, FURNITURE, ROOM_NAMES
from keras_intraspeech.worlds.toyhouse.orders import steps
from keras_intraspeech.worlds.toyhouse.orders.steps import Step
from keras_intraspeech.worlds.toyhouse.tasks import GOALS, TASKS
from keras_intraspeech.worlds.toyhouse.tasks.questions import NUMBERS

_FOLDER = resources.files(__package__)
_FILE = tomllib.loads((_FOLDER / "grammar.toml").read_text("utf-8"))
_PROSE = tomllib.loads((_FOLDER / "sentences.toml").read_text("utf-8"))
_SENTENCES = [line.split(" => ") for line in _PROSE["orders"].splitlines()]
_REMARKS = _PROSE["remarks"].splitlines()
_RULES = _FILE["rules"] | {"color": "|".join(COLORS), "room": "|".join(ROOM_NAMES)}
SYNONYMS = {other: word for word, text in _FILE["synonyms"].items() for other in text.split(", ")}
"""Other names of the same thing. They say nothing of how it looks."""
LANDMARKS = *FURNITURE, *ROOM_NAMES, AVATAR, "floor"
"""The names that an agent may know by heart. It must treat those of all toys alike."""

_SHARES = dict[str, float](
    go=12, lift=14, put_on=12, carry=5, put_near=7, take_to_room=4, hand_me=7
)
_SHARES |= dict(put_down=2, empty_hands=0.5, ask_color=4, ask_where=4, ask_room=3, ask_exists=5)
_SHARES |= dict(ask_count=5, whether=6, come=1)
_ALONE = dict(empty_hands=Step(steps.PUT_DOWN), come=Step(steps.GO, AVATAR))
_ASKED = dict(ask_color=steps.COLOR, ask_where=steps.PLACE, ask_room=steps.ROOM)
_ASKED |= dict(ask_exists=steps.ANY, ask_count=steps.COUNT, go=steps.GO, lift=steps.LIFT)
_PUT = dict(put_on=steps.PUT_ON, put_near=steps.PUT_NEAR, take_to_room=steps.PUT_IN)
_OTHER_COLORS = "brown", "beige", "silver", "maroon", "navy", "cream"
"""No toy has them, and the agent is to say so."""
_NEVER_NAMES = (
    """but no or do don for with off at my your a an the it that this to on in of and
    then not is one up me you please color place room any count lift put go hand near down by from
    s t d re toy toys what which where""".split()
    + [*COLORS, *_OTHER_COLORS, *NUMBERS]
)
T = TypeVar("T")
_CHOICE = re.compile(r"\(([^()\[\]]*)\)|\[([^()\[\]]*)\]")


class Order(NamedTuple):
    """Some text, and what it means.

    Attributes:
        earlier: The steps of the order before it.
        text: Its toys have made-up names, which may also be everyday words.
        steps: None if it asks for what cannot be done.
        names: Those of its toys' names that the agent is to know.
    """

    earlier: list[Step]
    text: str
    steps: list[Step] | None
    names: set[str]


def random_orders(seed: int, written: Mapping[str, Sequence[str]] | None = None) -> Iterator[Order]:
    """Yields orders without end.

    Args:
        seed: Decides them.
        written: More wordings of some tasks, with `{toy}`, `{color}`, `{support}` and `{place}`.
    """
    texts = [*_FILE["clauses"].values(), *_RULES.values(), *_PROSE.values()]
    used = re.findall("[a-z]+", re.sub("<.*?>|{.*?}", " ", " ".join(texts)))
    rng, words = random.Random(seed), sorted({*used} - {*LANDMARKS, *SYNONYMS, *_NEVER_NAMES})
    while True:
        yield _Writer(rng, written or {}, words).order()


class _Writer:
    """Writes one order. `subject` is the thing that "it" would mean."""

    def __init__(
        self, rng: random.Random, written: Mapping[str, Sequence[str]], words: Sequence[str]
    ) -> None:
        self.rng, self.written, self.words = rng, written, words
        self.names: set[str] = set()
        self.subject: Step | None = None
        self.pronoun_chance = 0.3

    def order(self) -> Order:
        earlier = self._clause()[1] if self._chance(0.5) else []
        if earlier and self.subject and not self.subject.color and self._chance(0.8):
            # The agent adds the colour that it saw.
            seen = replace(self.subject, color=self._pick(COLORS))
            name = seen.name
            earlier = [replace(s, color=seen.color) if s.name == name else s for s in earlier]
            self.subject = seen
        remark = self._pick(_REMARKS) if self._chance(0.25) else ""
        if is_about_one := "{a}" in remark:
            self.subject, self.pronoun_chance = (
                replace(self._thing(), color="", negated=False),
                0.85,
            )
            piece, room = self._pick(FURNITURE), self._pick(ROOM_NAMES)
            remark = remark.format(a=self.subject.name, piece=piece, room=room)
        text, meant = self._sentence(earlier * (not is_about_one))
        text = f"{self._maybe('<opening>', 0.3)} {text} {self._maybe('<closing>', 0.2)}"
        if remark and (is_about_one or self._chance(0.65)):
            text = f"{remark} <after-remark> {text}"
        elif remark:
            text = f"{text} <before-remark> {remark}"
        text = self._expanded(f"{text} {self._maybe('(.|.|.|?|!)', 0.4)}")
        return Order(earlier, " ".join(text.split()), meant, self.names)

    def _sentence(self, earlier: list[Step]) -> tuple[str, list[Step] | None]:
        form, subject = self.rng.random(), self.subject
        if form < 0.015:
            return f"({_FILE['clauses']['chat']})", None
        if form < 0.04:
            return self._worded("cannot").format(self._phrase(self._thing())), None
        if form < 0.045:
            return self._worded("leave").format(self._phrase(self._thing())), []
        if form < 0.055:
            return self._forbidden(), []
        if form < 0.085 and earlier and subject and subject.color and not subject.negated:
            other, text = replace(subject, negated=True), "<mistake>"
            if self._chance(0.3):
                other = replace(subject, color=self._pick(COLORS))
                text = (
                    f"(not that one|no|wrong one|sorry) [,] [i meant|i mean] the {other.color} one"
                )
            again = [replace(other, verb=s.verb) if s.name == other.name else s for s in earlier]
            return text, again
        if form < 0.18:
            return self._with_a_refusal()
        if form < 0.22:
            return self._of_several_things()
        if form < 0.47:
            return self._prose(6)
        text, meant = self._clause()
        count = 0 if form < 0.75 else 1 if form < 0.93 else 2
        if count == 1 and self._chance(0.2):
            self.pronoun_chance = 0
            later, more = self._clause()
            forms = (
                "before you {1} [,] {0}|{1} after you {0}|after you {0} , {1}|{0} before you {1}"
            )
            forms += "|{1} , but first {0}|{0} first , then {1}|once you {0} , {1}"
            return self._pick(forms.split("|")).format(text, later), meant + more
        for _ in range(count):
            later, more = self._clause()
            is_held = more[0] == meant[-1] and more[0].verb == steps.LIFT
            text, meant = f"{text} <then> {later}", meant + more[is_held:]
        return text, meant

    def _forbidden(self) -> str:
        places = self._thing(), self._thing(FURNITURE), self._thing(ROOM_NAMES)
        return self._worded("forbidden").format(*map(self._phrase, (self._thing(), *places)))

    def _with_a_refusal(self) -> tuple[str, list[Step]]:
        self.pronoun_chance, task = 0, self._pick(["go", "lift", "lift", "hand_me", "put_on"])
        text, meant = self._clause(task)
        assert self.subject
        other = self._phrase(self._thing())
        if self._chance(0.3) and not self.subject.negated:
            color = self._pick([color for color in COLORS if color != self.subject.color])
            other = f"the {color} (one|one|{self.subject.name})"
            if not self.subject.color:
                meant[0] = replace(meant[0], color=color, negated=True)
                return f"{text} (, not|but not|, just not|, but not) {other}", meant
        elif self._chance(0.1):
            other = "(that|this) one"
        refusal = self._worded("leave").format(other) if self._chance(0.8) else self._forbidden()
        forms = [f"{refusal} (,|.|;|, just|, but|and|. instead ,) {text} [instead]"] * 2
        forms += [f"{text} <instead-of> {other}"] * 2 + [f"{text} (,|.|but|and) {refusal}"]
        return self._pick([*forms, f"(instead of|rather than) {other} , {text}"]), meant

    def _of_several_things(self) -> tuple[str, list[Step]]:
        things = [self._thing() for _ in range(self._pick([2, 2, 3]))]
        *first, last = map(self._phrase, things)
        listed = " (,|,|, then|and|then) ".join(first)
        listed += f" (and|, and|and then|, then|then|, and finally) {last}"
        piece, room = self._thing(FURNITURE), self._thing(ROOM_NAMES)
        forms = {
            "(<walk> to|visit|find) {}": [Step(steps.GO)],
            "<grasp> {}": [Step(steps.LIFT)],
            "<give> me {}": [Step(steps.LIFT), Step(steps.HAND, AVATAR)],
            f"<set> {{}} <on> {self._phrase(piece)}": [
                Step(steps.LIFT),
                replace(piece, verb=steps.PUT_ON),
            ],
            f"<carry> {{}} to {self._phrase(room)}": [
                Step(steps.LIFT),
                replace(room, verb=steps.PUT_IN),
            ],
        }
        text, (step, *more) = self._pick(list(forms.items()))
        text = text.format(listed) + " [, in that order|in turn|, one after the other|in order]"
        return text, [s for thing in things for s in (replace(thing, verb=step.verb), *more)]

    def _prose(self, most_steps: int) -> tuple[str, list[Step]]:
        """Fills in one of the whole sentences."""
        while (sentence := self._pick(_SENTENCES))[1].count(" then ") >= most_steps:
            pass
        slots = dict(zip(("hue", "other_hue"), self.rng.sample(COLORS, 2), strict=True))
        slots |= zip(("piece", "other_piece"), self.rng.sample(FURNITURE, 2), strict=True)
        slots |= dict(room=self._pick(ROOM_NAMES), number=self._pick(NUMBERS[2:6]))
        for slot in "abc":
            is_plain = (
                "hue}" not in sentence[0]
                and sentence[0].count(f"the {{{slot}}}") == sentence[0].count(f"{{{slot}}}") == 1
            )
            thing = self._thing()
            slots[slot] = f"{thing.color * is_plain} {thing.name}".strip()
        text, said = (part.format(**slots) for part in sentence)
        meant = list(map(Step.read, said.split(" then ")))
        toys = {replace(s, verb="", expected="") for s in meant if s.name not in ("", *LANDMARKS)}
        self.subject = toys.pop() if len(toys) == 1 else None
        return text, meant

    def _clause(self, task: str = "") -> tuple[str, list[Step]]:
        if not task and self._chance(0.08):
            return self._prose(2)
        task = task or self.rng.choices(list(_SHARES), list(_SHARES.values()))[0]
        if step := _ALONE.get(task):
            self.subject = None
            return self._worded(task), [step]
        if task in self.written and self._chance(0.25):
            return self._written(task)
        others = dict(go=LANDMARKS[:-1], ask_color=FURNITURE, ask_room=(*FURNITURE, AVATAR))
        others |= dict(ask_exists=LANDMARKS[:-1], ask_count=FURNITURE)
        thing = self._thing(others.get(task, ()) if self._chance(0.2) else ())
        subject, phrase = self.subject, self._phrase(thing)
        if subject and subject.name in LANDMARKS and task not in others:
            subject = None
        if task in ("ask_count", "ask_exists"):
            thing = replace(thing, negated=False)
            phrase = f"{thing.color} {thing.name}"
            phrase = f"(a|a|a|an|any|some) {phrase}" if task == "ask_exists" else phrase
        elif self._chance(self.pronoun_chance * (1 if subject else 0.1)) or (
            task == "put_down" and self._chance(0.5)
        ):
            thing, phrase = subject or Step(""), "(it|it|it|it|that|that one|this)"
            if subject and self._chance(0.2):
                thing = Step("", subject.name, self._pick(COLORS))
                phrase = f"(the|the|the|a) {thing.color} one|the one (that is|that's) {thing.color}"
                phrase = f"({phrase})"
            elif subject and self._chance(0.15):
                phrase = self._phrase(subject)
            elif task == "put_down":
                thing = Step("")
        elif task in ("lift", "go", "ask_color", "hand_me") and self._chance(0.12):
            phrase += " <standing>"
        self.subject = thing if thing.name and task != "put_down" else None
        second, meant = self._meaning(task, thing)
        if not thing.name and len(meant) == 1 and task != "put_down":
            return self._clause(task)
        return self._worded(task).format(phrase, second), [
            s for s in meant if s.name or s.verb[0] == "p"
        ]

    def _meaning(self, task: str, thing: Step) -> tuple[str, list[Step]]:
        """Returns the second thing that a clause names, and its steps."""
        if task in _ASKED:
            return "", [replace(thing, verb=_ASKED[task])]
        if task == "whether":
            verb, words, form = self._pick(
                [
                    (steps.COLOR, COLORS, "[a|colored] {} [one|in color]"),
                    (steps.COLOR, COLORS, "{}"),
                    (steps.PLACE, (*FURNITURE, "floor"), "[standing|sitting] <on> (the|a) {}"),
                    (steps.ROOM, ROOM_NAMES, "(in|in|inside) the {}"),
                ]
            )
            word = self._pick(words)
            return form.format(word), [replace(thing, verb=verb, expected=word)]
        lift = replace(thing, verb=steps.LIFT)
        if task == "put_down":
            return "", [lift, Step(steps.PUT_DOWN)]
        if task == "hand_me":
            return "", [lift, Step(steps.HAND, AVATAR)]
        if task == "carry":
            names = self._pick([(), FURNITURE, ROOM_NAMES, ROOM_NAMES])
            task, base = "take_to_room" if names == ROOM_NAMES else "put_on", self._thing(names)
        else:
            is_piece = self._chance(0.6 if task == "put_on" else 0.1)
            base = self._thing(ROOM_NAMES if task == "take_to_room" else FURNITURE * is_piece)
        if task == "put_near" and base.name in FURNITURE:
            return self._phrase(base), [lift, replace(base, verb=steps.GO), Step(steps.PUT_DOWN)]
        if thing.color and base.name not in LANDMARKS and self._chance(0.15):
            base = Step("", thing.name, self._pick([c for c in COLORS if c != thing.color]))
            return f"the {base.color} (one|{base.name})", [lift, replace(base, verb=_PUT[task])]
        return self._phrase(base), [lift, replace(base, verb=_PUT[task])]

    def _written(self, task: str) -> tuple[str, list[Step]]:
        wording = re.sub(r"[.()\[\]|<>]", " ", self._pick(self.written[task]).lower())
        color = self._pick(COLORS) if "{color}" in wording else ""
        self.subject = thing = Step("", self._thing().name, color)
        place = self._thing(FURNITURE * self._chance(0.7)).name
        support = self._pick([name for name in (*FURNITURE, "floor") if name != place])
        text = wording.format(toy=thing.name, color=color, support=support, place=place)
        if task == "put_on":
            return text, [replace(thing, verb=steps.LIFT), Step(steps.PUT_ON, place)]
        return text, [replace(thing, verb=_ASKED[task])]

    def _thing(self, names: Sequence[str] = ()) -> Step:
        name = self._pick(names or self.words) if names or self._chance(0.04) else self._odd()
        if not names and self._chance(0.88):
            self.names.add(name)
        if name in (*ROOM_NAMES, AVATAR) or self._chance(0.7):
            return Step("", name)
        color = self._pick(_OTHER_COLORS if self._chance(0.03) else COLORS)
        return Step("", name, color, self._chance(0.05))

    def _phrase(self, thing: Step) -> str:
        start = "(the|the|the|the|the|the|the|the|a|an|that|this|my|your|)"
        start += self._maybe(" <adjective>", 0.08)
        name = thing.name + self._maybe(" toy", 0.03 * (thing.name not in LANDMARKS))
        if thing.negated:
            return f"{start} {name} (that is not|that isn't|which is not) {thing.color}"
        if thing.color and self._chance(0.08):
            after = f"(that is|which is|that's|in) {thing.color}|, the {thing.color} one [,]"
            return f"{start} {name} ({after})"
        return f"{start} {thing.color} {self._maybe('colored', 0.03 * bool(thing.color))} {name}"

    def _worded(self, task: str) -> str:
        if task in GOALS and self._chance(0.15):
            wording = self._pick(TASKS[task].wordings).replace("colour", "color")
            if task == "ask_count" or (task != "take_to_room" and "{1}" not in wording):
                return re.sub(r"(the|an?|any) \{", "{", wording) if task != "ask_count" else wording
            return wording.replace("the {", "{")
        return f"({_FILE['clauses'][task]})"

    def _expanded(self, text: str) -> str:
        def choose(match: re.Match[str]) -> str:
            if match[1] is None and self._chance(0.65):
                return ""
            return self._pick((match[1] or match[2] or "").split("|"))

        def rule(match: re.Match[str]) -> str:
            if match[1] == "name":
                return self._thing().name
            return self._odd() if match[1] == "odd" else f"({_RULES[match[1]]})"

        while "(" in text or "[" in text or "<" in text:
            count = 1
            while count:
                text, count = _CHOICE.subn(choose, text)
            text = re.sub("<(.*?)>", rule, text)
        return text

    def _odd(self) -> str:
        return "zq" + "".join(self.rng.choices("bcdfgklmnp", k=5))

    def _maybe(self, text: str, chance: float) -> str:
        return text if self._chance(chance) else ""

    def _chance(self, chance: float) -> bool:
        return self.rng.random() < chance

    def _pick(self, choices: Sequence[T]) -> T:
        return self.rng.choice(choices)
