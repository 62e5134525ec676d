import itertools

import pytest

from keras_intraspeech.experience.seeds import MAX_SEED, SPLITS, STREAMS, world_seeds


def test_no_two_uses_share_a_seed():
    uses = list(itertools.product(SPLITS, STREAMS, (0, 1, 2, MAX_SEED - 1, MAX_SEED)))
    ranges = [world_seeds(*use) for use in uses]
    for (split, _, _), seeds in zip(uses, ranges, strict=True):
        assert len(seeds) >= 16_000_000
        assert seeds[0] in SPLITS[split] and seeds[-1] in SPLITS[split]
    for group in (ranges, SPLITS.values()):
        ordered = sorted(group, key=lambda seeds: seeds.start)
        assert all(a.stop <= b.start for a, b in itertools.pairwise(ordered))


def test_the_seeds_that_people_type_are_test_seeds():
    assert all(seed in SPLITS["test"] for seed in (0, 42, 2**32))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["training"], "Did you mean 'train'"),
        (["train", "frame"], "Did you mean 'frames'"),
        (["train", "frames", -1], "between 0 and"),
        (["train", "frames", MAX_SEED + 1], "between 0 and"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        world_seeds(*arguments)
