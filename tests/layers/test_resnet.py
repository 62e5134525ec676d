import numpy as np
import pytest

from keras_intraspeech.layers.resnet import PatchEmbedding, ResNet
from tests import tiny


@pytest.mark.parametrize(("size", "grid"), [((8, 12), (2, 3)), ((9, 5), (3, 2))])
def test_each_image_becomes_its_own_grid_of_vectors(size, grid):
    trunk = ResNet(size, channels=(4, 6), strides=(2, 2), blocks=(0, 1))
    images = np.random.default_rng(0).integers(256, size=(3, *size, 3), dtype=np.uint8)
    together, alone = tiny.compiled(lambda x: (trunk(x), trunk(x[:1])), images)
    assert trunk.grid == grid
    assert together.shape == (3, np.prod(grid), trunk.output_dim)
    np.testing.assert_allclose(together[:1], alone, atol=1e-5)
    assert np.abs(together[0] - together[1]).max() > 0.1


def test_equal_patches_are_told_apart_by_place():
    trunk = ResNet((8, 12), channels=(4,), strides=(4,), blocks=(0,))
    features = np.ones((1, 6, trunk.output_dim), np.float32)
    patches = tiny.compiled(PatchEmbedding(trunk, 10), features)
    assert np.unique(patches[0], axis=0).shape == (6, 10)


def test_outlines_are_read_only_where_asked_for_and_travel_with_the_weights():
    def outline_weights(captioner):
        return captioner.backbone.trunk.convolutions[0].kernel.numpy().reshape(-1, 7, 8)[:, 3:]

    plain, outlined = tiny.model("Captioner"), tiny.model("Captioner", outlines=True)
    plain.fit(*tiny.pictures(8), epochs=3, verbose=0)
    assert not outline_weights(plain).any() and outline_weights(outlined).all()
    plain.backbone.trunk.set_weights(outlined.backbone.trunk.get_weights())
    np.testing.assert_allclose(
        *(x.embed(tiny.pictures(2)[0]) for x in (plain, outlined)), atol=1e-6
    )
