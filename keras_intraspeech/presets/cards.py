"""Model cards, as the Hugging Face Hub reads them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import yaml
from huggingface_hub import ModelCard, ModelCardData

from keras_intraspeech.presets.folders import LIBRARY
from keras_intraspeech.presets.hub import HUB, split_address

_PIPELINES = {"Captioner": "image-to-text", "ImageTransformer": "text-to-image"}
_LICENSE = ("license", "license_name", "license_link")
_CREDIT = re.compile(r"(training )?data(sets?)?|(licen[cs]e|terms|credits?|citation)\b.*", re.I)
_SECTION = re.compile(r"^## +([^\n]*)\n(.*?)(?=^## |\Z)", re.M | re.S)
_EXAMPLE = re.compile(r"""(\bkis\.\w+\.from_preset\(\s*)(["'])(.*?)\2""")
_ROOT = r"(?:file://|~[/\\]|/(?=[\w.~-]+/)|[A-Za-z]:[/\\]|\\\\(?=\w))"
# A path in quotes may hold spaces. One after "](" is a link within the Hub.
_LOCAL_PATH = re.compile(
    rf"""(?<=["'`])(?P<key>[\w-]+=)?{_ROOT}[^"'`\n]*(?=["'`])"""
    rf"""|(?<![^\s=("'`])(?<!\]\(){_ROOT}[^\s"'`]*[^\s"'`).,;:]"""
)


def model_card(
    name: str,
    class_name: str,
    summary: str,
    sections: Mapping[str, str] | None = None,
    *,
    has_weights: bool = True,
    pipeline_tag: str | None = None,
    tags: Sequence[str] = (),
    license: str | None = None,
    license_name: str | None = None,
    base_model: str | None = None,
    parent: str | None = None,
) -> str:
    """Returns a preset's `README.md`: front matter, a summary, how to load it, then `sections`.

    Args:
        name: The title, and what the example passes to `from_preset`.
        class_name: The class that loads the preset, such as "Captioner".
        summary: The first paragraph.
        sections: Headings and their Markdown, in order. Credit and terms go under "Data".
        has_weights: False for a preset that holds only an architecture.
        pipeline_tag: The Hub's name for the task. By default it follows from the class.
        tags: More tags for the Hub.
        license: One of the Hub's identifiers, such as "apache-2.0". By default there is none
            but what `parent` passes on.
        license_name: Terms that have no identifier, such as "research-only". The licence is
            then "other".
        base_model: The tower, as "owner/repo" or "hf://owner/repo".
        parent: The card of the model that this one was trained from. Its licence and its
            sections of credit and terms carry over. Apache-2.0, the zoo's own licence, leaves
            the choice of terms to you, so it becomes a line of credit.
    """
    terms, sections = _inherited(parent or "", sections or {}, is_changed=True)
    if license_name is not None:
        if license not in (None, "other") or not re.fullmatch(r"[a-z0-9.-]+", license_name):
            raise ValueError(
                "license_name goes with license='other', and holds only small letters, digits, "
                f"'-' and '.'. Got {license!r} and {license_name!r}."
            )
        terms = dict(license="other", license_name=license_name)
    elif license is not None:
        terms = dict(license=license)
    data = dict(
        library_name=LIBRARY,
        pipeline_tag=pipeline_tag or _PIPELINES.get(class_name),
        base_model=base_model and _repository(base_model),
        tags=["keras", *tags],
    )
    opening = [f"# {name}", summary.strip(), _example(name, class_name, has_weights)]
    return _card(data | terms, opening, sections)


def export_card(card: str, is_changed: bool, tower: str | None) -> str:
    """Returns the `README.md` of a SavedModel, with the terms of its captioner's `card`.

    `is_changed` says that the captioner is no longer the one that the card describes.
    """
    holds = f"It holds a copy of {tower}, to which that model's own licence applies."
    terms, sections = _inherited(card, {"Terms": holds} if tower else {}, is_changed)
    summary = "`tf.saved_model.load(FOLDER).serve(images)` captions uint8 images `[N, H, W, 3]`."
    data = dict(pipeline_tag=_PIPELINES["Captioner"], base_model=tower and _repository(tower))
    return without_local_paths(_card(data | terms, ["# A captioner", summary], sections))


def renamed(card: str, name: str) -> str:
    """Returns a card whose example loads `name`. A title that was the old name follows."""
    if (example := _EXAMPLE.search(card)) is None:
        return card
    title, old = name.removeprefix(HUB).split("/")[-1], example[3]
    titles = "|".join(map(re.escape, (old, old.split("/")[-1])))
    card = re.sub(rf"^# ({titles}) *$", lambda _: f"# {title}", card, count=1, flags=re.M)
    return _EXAMPLE.sub(lambda call: f'{call[1]}"{name}"' if call[3] == old else call[0], card)


def hub_card(card: str, address: str, class_name: str, has_weights: bool, tower: str | None) -> str:
    """Returns a preset's card, which a user may have written, as it should read at `address`."""
    data, text = _parts(card, strict=True)
    if not _EXAMPLE.search(text):
        text = f"{text.strip()}\n\n## Use\n\n{_example(address, class_name, has_weights)}"
    data["library_name"] = LIBRARY
    data["pipeline_tag"] = data.get("pipeline_tag") or _PIPELINES.get(class_name)
    data["base_model"] = data.get("base_model") or (tower and _repository(tower))
    return without_local_paths(_card(data, [renamed(text, address).strip()], {}))


def without_local_paths(text: str) -> str:
    """Writes PATH for each absolute path, such as one in a recipe's command line."""
    return _LOCAL_PATH.sub(lambda path: f"{path['key'] or ''}PATH", text)


def _inherited(
    parent: str, own: Mapping[str, str], is_changed: bool
) -> tuple[dict[str, Any], dict[str, str]]:
    """Returns the licence that a card passes on, and `own` sections with its credit added."""
    data, text = _parts(parent, strict=False)
    terms, credits = {key: data.get(key) for key in _LICENSE}, _SECTION.findall(text)
    if is_changed and terms["license"] == "apache-2.0":
        terms = {}
        credits.append(("Credit", "It is based on a model under the Apache License, Version 2.0."))
    sections = dict(own)
    for heading, credit in credits:
        earlier = sections.get(heading := heading.strip(), "")
        if _CREDIT.fullmatch(heading) and credit.strip() not in earlier:
            sections[heading] = f"{earlier.strip()}\n\n{credit.strip()}"
    return terms, sections


def _repository(address: str) -> str:
    return split_address(HUB + address.removeprefix(HUB))[0]


def _example(name: str, class_name: str, has_weights: bool) -> str:
    arguments = f'"{name}"' if has_weights else f'"{name}", load_weights=False'
    call = f"model = kis.{class_name}.from_preset({arguments})"
    return f"```python\nimport keras_intraspeech as kis\n\n{call}\n```"


def _card(data: Mapping[str, Any], opening: Sequence[str], sections: Mapping[str, str]) -> str:
    blocks = [*opening, *(f"## {heading}\n\n{text.strip()}" for heading, text in sections.items())]
    return "\n\n".join([f"---\n{ModelCardData(**data).to_yaml()}\n---", *blocks]) + "\n"


def _parts(card: str, strict: bool) -> tuple[dict[str, Any], str]:
    """Returns the front matter and the text. Unless `strict`, bad front matter counts as none."""
    card = re.sub(r"\A\s*---[ \t]+\n", "---\n", re.sub(r"\r\n?", "\n", card))
    if not card.lstrip().startswith("---"):
        return {}, card
    try:
        parsed = ModelCard(card)
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        if not strict:
            return {}, card
        cause = " ".join(str(error).split())
        raise ValueError(f"The front matter of README.md is not valid: {cause}") from error
    return parsed.data.to_dict(), parsed.text
