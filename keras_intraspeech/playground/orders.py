"""Guessing which task a typed order is, so that the world's checker can say when it has ended.

The agent is never told the guess. It gets only the words that were typed.
"""

import re
from difflib import SequenceMatcher

from keras_intraspeech.worlds.toyhouse import FURNITURE, ROOM_NAMES, ToyhouseEnv

_LEAST_LIKENESS = 0.75
_IDLE_WORDS = ("the", "a", "an", "now", "please")


def recognise(text: str, env: ToyhouseEnv) -> tuple[str, ...]:
    """Returns the task with the most similar wording, and then its arguments; or else nothing."""
    kinds = {"toy": env.setting.toys, "furniture": FURNITURE, "room": ROOM_NAMES}
    names = {
        f"{name}{ending}": name
        for ns in kinds.values()
        for name in ns
        for ending in ("s", "es", "")
    }
    names |= {f"{name[:-1]}ies": name for name in env.setting.toys if name.endswith("y")}
    said = _words(text)
    named = list(dict.fromkeys(names[word] for word in said if word in names))
    said = [names.get(word, word) for word in said]
    best, found = _LEAST_LIKENESS, tuple[str, ...]()
    for name, task in env.setting.tasks.items():
        allowed = [[n for kind in slot.split(" or ") for n in kinds[kind]] for slot in task.slots]
        wordings = *task.wordings, *task.held_out_wordings
        # One strange word, such as "under", can make it another task.
        is_familiar = set(said) <= {*named, *_words(" ".join(wordings))}
        if not (is_familiar and named and len(named) == len(allowed)):
            continue
        for order in (named, named[::-1]):
            if all(word in choices for word, choices in zip(order, allowed, strict=True)):
                for wording in wordings:
                    usual = [names.get(word, word) for word in _words(wording.format(*order))]
                    if (likeness := SequenceMatcher(None, usual, said).ratio()) > best:
                        best, found = likeness, (name, *order)
    return found


def _words(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+", text.lower().replace("'s", " is").replace("’s", " is"))
    return [word for word in words if word not in _IDLE_WORDS]
