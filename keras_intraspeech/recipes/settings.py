"""A recipe's settings, and the JSON files in which a run records them. This loads no Keras."""

import dataclasses
import json
import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from keras_intraspeech.checks import resolve, unknown_name
from keras_intraspeech.data.text import named_tokens
from keras_intraspeech.distribution.spread import active_spread
from keras_intraspeech.files import replacing
from keras_intraspeech.presets.folders import WEIGHTS, is_preset, read_metadata
from keras_intraspeech.presets.zoo import builtin_folders
from keras_intraspeech.worlds.toyhouse import HELD_OUT, KINDS, ToyhouseEnv

_SECONDS_BETWEEN_NOTES = 10


def write_record(path: Path, content: Any) -> None:
    """Stores JSON atomically."""
    with replacing(path) as partial:
        partial.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def read_record(
    path: Path,
    absent: Any,
    is_sound: Callable[[Any], bool],
    advice: str = "Delete it, and the run goes on without it",
) -> Any:
    """Returns a file's JSON, or `absent` if there is no file. Damage is an error that names it."""
    if not path.exists():
        return absent
    with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
        if is_sound(content := json.loads(path.read_bytes())):
            return content
    raise ValueError(f"{path} is damaged. {advice}.")


@contextmanager
def metered(path: Path) -> Iterator[Callable[[], dict[str, float]]]:
    """Yields a function that gives the time so far. `path` keeps it, should the process die."""
    before = read_record(path, {}, lambda times: all(each >= 0 for each in times.values()))
    clocks = {"seconds": time.monotonic, "processor_seconds": time.process_time}
    starts = {name: clock() - before.get(name, 0) for name, clock in clocks.items()}
    ended, is_first = threading.Event(), active_spread().process == 0

    def spent() -> dict[str, float]:
        return {name: round(clock() - starts[name], 1) for name, clock in clocks.items()}

    def keep_noting() -> None:
        is_last = not is_first
        while not is_last:
            is_last = ended.wait(_SECONDS_BETWEEN_NOTES)
            # A full disk is reported by the checkpoint that fails.
            with suppress(OSError):
                write_record(path, spent())

    (thread := threading.Thread(target=keep_noting, daemon=True)).start()
    try:
        yield spent
    finally:
        ended.set()
        thread.join()


def some_of(default: Sequence[str], choices: Sequence[str], least: int, most: int) -> Any:
    """Declares some of a few words. They are stored with commas between; see `listed`."""
    return dataclasses.field(
        default=",".join(default), metadata={"some_of": (choices, least, most)}
    )


def a_preset(default: str = "") -> Any:
    """Declares a preset's name or folder."""
    return dataclasses.field(default=default, metadata={"preset": True})


def listed(text: str) -> list[str]:
    """Reads words that have commas or spaces between them."""
    return text.replace(",", " ").split()


def with_overrides(settings: Any, overrides: Mapping[str, Any]) -> Any:
    """Returns `settings` with some values replaced. Text is read as the setting's type."""
    fields = {field.name: field for field in dataclasses.fields(settings)}
    for key in overrides:
        if key not in fields:
            raise unknown_name("setting", key, fields)
    changes = {key: _value(fields[key], _text(value)) for key, value in overrides.items()}
    return dataclasses.replace(settings, **changes)


def _text(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value).strip()


def _value(field: dataclasses.Field[Any], text: str) -> Any:
    if choices := field.metadata.get("choices"):
        if text.lower() not in choices:
            raise unknown_name(field.name, text, choices)
        return text.lower()
    if "some_of" in field.metadata:
        choices, least, most = field.metadata["some_of"]
        words = dict.fromkeys(resolve(word, choices, field.name) for word in listed(text))
        if not least <= len(words) <= most:
            raise ValueError(
                f"{field.name} takes {least} to {most} words, with commas between them."
            )
        return ",".join(words)
    if "range" not in field.metadata:
        return text
    low, high = field.metadata["range"]
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not low <= number <= high or (field.type is int and not number.is_integer()):
        kind = "a whole number" if field.type is int else "a number"
        raise ValueError(f"{field.name} must be {kind} from {low:,} to {high:,}, not {text!r}.")
    return int(number) if field.type is int else number


def as_recorded(settings: Any) -> dict[str, Any]:
    """Returns the settings as a run stores them. A preset's folder is known by its weights.

    The run therefore resumes after that folder has moved, and not once it holds another model.
    """
    record = dataclasses.asdict(settings)
    for field in dataclasses.fields(settings):
        place = record[field.name] if "preset" in field.metadata else ""
        if place and place not in builtin_folders() and is_preset(place):
            key = field.name if os.sep in place else f"the folder of {field.name}"
            record[key] = f"the preset {weights_of(place)[:16]}"
    return record


def weights_of(folder: str | os.PathLike[str]) -> str:
    """Returns the checksum of the weights in a preset's folder, or "" if there are none."""
    path = Path(folder).expanduser()
    return read_metadata(path)["checksums"].get(WEIGHTS, "") if is_preset(path) else ""


def read_settings(preset: str | os.PathLike[str] | None) -> dict[str, Any]:
    """Returns what the run in a preset's folder recorded, or nothing if there is no run."""

    def is_sound(record: Any) -> bool:
        counts = (record.get(key, 0) for key in ("format_version", "captions", "held_out_captions"))
        return all(count >= 0 for count in counts) and isinstance(record.get("held_out", ""), str)

    path = Path(preset or "").expanduser() / "run" / "settings.json"
    return read_record(path, {}, is_sound, "Restore it, or choose another folder") if preset else {}


def is_of_version_1(preset: Path, recipe: str) -> bool:
    """Says whether a folder holds a sound run of that recipe in the first format."""
    with suppress(ValueError):
        record = read_settings(preset)
        return (record.get("recipe"), record.get("format_version", 1)) == (recipe, 1)
    return False


def held_out_setting(least: int = 1, default: Sequence[str] = HELD_OUT) -> Any:
    """Declares a recipe's `held_out`."""
    return some_of(default, KINDS, least, 4)


def house_for(settings: Any, rooms: int | None = None, **options: Any) -> ToyhouseEnv:
    """Returns an environment that holds out the kinds in `settings.held_out`."""
    return ToyhouseEnv(rooms, held_out=listed(settings.held_out), **options)


def shortened(texts: Iterable[str], preprocessor: Any) -> list[str]:
    """Cuts each text to the tokens that a model has room for.

    A model's own caption may not fit: it can lack an end, or be spelled in more tokens when read.
    """
    tokenizer, room = preprocessor.tokenizer, preprocessor.sequence_length - 1

    def cut(text: str) -> str:
        kept = room
        while (count := tokenizer.count(text)) > room:
            (text,) = tokenizer.decode(tokenizer.encode([text], count + 1)[:, :kept])
            kept -= 1
        return text

    return list(map(cut, texts))


def names_in(captions: Sequence[str], preprocessor: Any, settings: Any) -> list[int]:
    """Returns the tokens that captions use as names, and the held-out words even if they do not.

    `Rewording` would scatter any other token among a grounded agent's training instructions.
    """
    named = named_tokens(preprocessor.tokenizer, preprocessor.text(captions))
    return sorted({*named, *preprocessor.text(listed(settings.held_out))[:, 0].tolist()})


def held_out_of(preset: str | os.PathLike[str] | None, default: Sequence[str]) -> Sequence[str]:
    """Returns what the run that made a preset held out, or `default` if it records none."""
    return listed(read_settings(preset).get("held_out", ",".join(default)))


def check_unfamiliar(settings: Any, key: str) -> None:
    """Refuses the captioner in the setting `key` if it knows a held-out toy as it does any toy."""
    preset, ours = getattr(settings, key), listed(settings.held_out)
    theirs = HELD_OUT if preset in builtin_folders() else held_out_of(preset, ours)
    for kind in ours:
        if kind not in theirs:
            raise ValueError(
                f"{preset} had captions of the {kind} as of any toy, so that would not be held "
                f"out. Train one with --set held_out={settings.held_out}, and pass its folder "
                f"with --set {key}=DIR."
            )


def check_counted(settings: Any, key: str) -> None:
    """Refuses to go on from the run in the setting `key` if it had more labels than this counts."""
    preset = getattr(settings, key)
    had_held_out = held_out_of(preset, listed(settings.held_out))
    earlier = read_settings(preset)
    if earlier and (other := earlier.get("floors", "tidy")) != settings.floors:
        raise ValueError(
            f"{preset} was trained with floors={other}, so it had other captions than this run "
            "counts. Start from a run with the same floors."
        )
    for name in ("captions", "held_out_captions") if had_held_out else ("captions",):
        ours = getattr(settings, name)
        if (theirs := earlier.get(name, ours)) > ours:
            raise ValueError(
                f"{preset} was trained with {name}={theirs}, so this run's card could not say "
                f"{ours}. Pass --set {name}={theirs}, or more."
            )


def first_named(settings: Any, key: str) -> Sequence[str]:
    """Returns the kinds that this run has captions of, and the run in the setting `key` had not."""
    preset = getattr(settings, key)
    if read_settings(preset).get("held_out_captions", 1):
        return ()
    unnamed = () if settings.held_out_captions else listed(settings.held_out)
    return [kind for kind in held_out_of(preset, ()) if kind not in unnamed]
