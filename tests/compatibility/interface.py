"""The public names and their arguments. Run as a program, it adds any new ones to the list."""

import inspect
import json
import re
from importlib import import_module
from pathlib import Path

import typer

from keras_intraspeech.cli import app

ROOT, PINNED = Path(__file__).parents[2], Path(__file__).with_name("interface.json")
PACKAGES = (
    "data models training evaluation experience presets recipes studies programs "
    "worlds.toyhouse worlds.gridcraft playground"
).split()
NAMED = {
    "recipes.scoring": "score_swapped_nouns score_chains",
    "recipes.teaching": "Taught",
    "experience.babyai": "demonstrations captioned_frames",
    "experience.variety": "house_with_strangers varied_frames",
    "experience.toyhouse_captions": "CaptionsConfig",
    "experience.toyhouse_episodes": "EpisodesConfig",
    "objectives.replicas": "gathered",
    "worlds.toyhouse.expert": "Expert",
    "worlds.toyhouse.world": "Event",
}


def exported():
    """Yields the module and the name of each thing in an `__all__`."""
    for module in ("keras_intraspeech", *(f"keras_intraspeech.{name}" for name in PACKAGES)):
        yield from ((module, name) for name in import_module(module).__all__)


def documented():
    """Yields the same for what the manual and the examples import, and what the manual names."""
    yield from ((f"keras_intraspeech.{m}", n) for m, names in NAMED.items() for n in names.split())
    for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")):
        pattern = r"from (keras_intraspeech[\w.]*) import ([\w, ]+)"
        for module, names in re.findall(pattern, path.read_text()):
            yield from ((module, name.strip()) for name in names.split(","))


def arguments(function):
    """Returns them as in a `def`, with "=" after one that has a default."""
    words = []
    for name, found in inspect.signature(function).parameters.items():
        if found.kind is found.KEYWORD_ONLY and not any(word[0] == "*" for word in words):
            words.append("*")
        stars = {found.VAR_POSITIONAL: "*", found.VAR_KEYWORD: "**"}.get(found.kind, "")
        words.append(stars + name + "=" * (found.default is not found.empty))
    return " ".join(word for word in words if word != "self")


def current():
    """Maps each public name, method and option to its arguments, or to None."""
    found = {}
    for module, name in {*exported(), *documented()}:
        thing = getattr(__import__(module, fromlist=[name]), name)
        key = f"{module}.{name}".replace("keras_intraspeech", "kis")
        found[key] = arguments(thing) if inspect.isfunction(thing) else None
        ours = [c for c in getattr(thing, "__mro__", ()) if c.__module__.startswith("keras_intras")]
        for member in {m for c in ours for m in vars(c) if m[0] != "_" or m == "__init__"}:
            value = inspect.getattr_static(thing, member)
            is_method = inspect.isfunction(value) or isinstance(value, classmethod | staticmethod)
            found[f"{key}.{member}"] = arguments(getattr(thing, member)) if is_method else None
    for name, command in typer.main.get_command(app).commands.items():
        for option in (o for p in command.params for o in (*p.opts, *p.secondary_opts)):
            found[f"intraspeech {name} {option}"] = None
    return dict(sorted(found.items()))


def still_serves(old, new):
    """Says whether every call that the `old` arguments allowed is allowed by the `new`."""
    if old is None or new is None:
        return old == new
    old, new = old.split(), new.split()
    places = next((i for i, word in enumerate(old) if word[0] == "*"), len(old))
    return (
        [w.rstrip("=") for w in old[:places]] == [w.rstrip("=") for w in new[:places]]
        and all(word in new or f"{word}=" in new for word in old if word != "*")
        and all(word in old or word[-1] == "=" or word[0] == "*" for word in new)
    )


def broken(pinned, found):
    return [k for k, old in pinned.items() if k not in found or not still_serves(old, found[k])]


if __name__ == "__main__":
    if lost := broken(json.loads(PINNED.read_text()), current()):
        raise SystemExit(f"These must keep working: {', '.join(lost)}")
    PINNED.write_text(json.dumps(current(), indent=0) + "\n")
