"""Wording that the recipes' model cards share."""

from collections.abc import Collection, Iterable, Sequence

from keras_intraspeech.training.precision import describe_devices


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def hardware(dtypes: Collection[str]) -> str:
    """Says what this process trains on. `dtypes` are those that its models compute in."""
    return f"Trained on {describe_devices()}{', with bfloat16' * ('bfloat16' in dtypes)}."
