"""Disjoint ranges of world seeds.

The test range holds every seed that a person is likely to type, so no such house was trained on.
"""

from keras_intraspeech.checks import unknown_name

SPLITS = {
    "test": range(0, 2**40),
    "validation": range(2**40, 2**41),
    "train": range(2**41, 2**42),
}
STREAMS = ("episodes", "captions", "held_out", "frames")
MAX_SEED = 2**14 - 1
_BLOCK = 2**24


def world_seeds(split: str, stream: str = "episodes", seed: int = 0) -> range:
    """Returns 16 million seeds that no other split, stream or `seed` shares.

    Args:
        split: "train", "validation" or "test".
        stream: What the houses are for; one of `STREAMS`.
        seed: The run's seed.
    """
    if split not in SPLITS:
        raise unknown_name("split", split, SPLITS)
    if stream not in STREAMS:
        raise unknown_name("stream", stream, STREAMS)
    if not 0 <= seed <= MAX_SEED:
        raise ValueError(f"The seed must lie between 0 and {MAX_SEED}. Got {seed}.")
    start = SPLITS[split].start + (seed * len(STREAMS) + STREAMS.index(stream)) * _BLOCK
    return range(start, start + _BLOCK)
