"""Model cards, as the Hugging Face Hub reads them."""

from collections.abc import Mapping, Sequence

from huggingface_hub import ModelCardData

from keras_intraspeech.presets.folders import LIBRARY


def model_card(
    name: str,
    class_name: str,
    summary: str,
    sections: Mapping[str, str] | None = None,
    *,
    has_weights: bool = True,
    pipeline_tag: str | None = None,
    tags: Sequence[str] = (),
) -> str:
    """Returns a preset's `README.md`: front matter, a summary, how to load it, then `sections`.

    Args:
        name: The title, and what the example passes to `from_preset`.
        class_name: The class that loads the preset, such as "Captioner".
        summary: The first paragraph.
        sections: Headings and their Markdown, in order.
        has_weights: False for a preset that holds only an architecture.
        pipeline_tag: The Hub's name for the task, such as "image-to-text".
        tags: More tags for the Hub.
    """
    front_matter = ModelCardData(
        library_name=LIBRARY, license="apache-2.0", pipeline_tag=pipeline_tag, tags=["keras", *tags]
    )
    arguments = f'"{name}"' if has_weights else f'"{name}", load_weights=False'
    blocks = [
        f"---\n{front_matter.to_yaml()}\n---",
        f"# {name}",
        summary.strip(),
        "```python\nimport keras_intraspeech as kis",
        f"model = kis.{class_name}.from_preset({arguments})\n```",
        *(f"## {heading}\n\n{text.strip()}" for heading, text in (sections or {}).items()),
    ]
    return "\n\n".join(blocks) + "\n"
