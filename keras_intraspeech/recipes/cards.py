"""Wording that the recipes' model cards share."""

from collections.abc import Collection, Iterable, Sequence

from keras_intraspeech.training.precision import describe_devices

SYNTHETIC = (
    "Toyhouse's captions come from a grammar and its demonstrations from a script. They are not "
    "the paper's human data, so these scores are not directly comparable with the paper's."
)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def hardware(dtypes: Collection[str]) -> str:
    """Says what this process trains on. `dtypes` are those that its models compute in."""
    return f"Trained on {describe_devices()}{', with bfloat16' * ('bfloat16' in dtypes)}."
