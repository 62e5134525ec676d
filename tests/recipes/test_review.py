from types import SimpleNamespace

import numpy as np
import pytest

from keras_intraspeech.recipes.review import worth_captioning


class Scenes:
    """Stands for a captioner. An image named "3/x.png" shows scene 3, and all scenes differ."""

    def __init__(self):
        self.read = 0
        self.preprocessor = SimpleNamespace(pixels=self.pixels, images=np.asarray)

    def pixels(self, paths):
        self.read += 1
        return [int(paths[0].split("/")[0])]

    def embed(self, scenes):
        return np.eye(10)[scenes]


def rows(scene, count, confidence):
    return [{"image": f"{scene}/{n}.png", "confidence": confidence + n / 1e6} for n in range(count)]


def test_a_flood_of_one_uncertain_scene_gets_one_place():
    images = [row for scene in range(6) for row in rows(scene, 2000, (scene + 1) / 10)]
    chosen = worth_captioning(captioner := Scenes(), iter(images), 3)
    assert chosen[0] == images[0]
    assert [row["image"][0] for row in chosen] == ["0", "1", "2"]
    assert captioner.read == 256
    np.random.default_rng(0).shuffle(images)
    assert worth_captioning(Scenes(), images, 3) == chosen


def test_with_few_images_each_is_listed_once():
    images = rows(0, 3, 0.1) + rows(1, 1, 0.9)
    chosen = worth_captioning(Scenes(), images, 9)
    assert [row["image"] for row in chosen] == ["0/0.png", "1/0.png", "0/1.png", "0/2.png"]
    assert worth_captioning(Scenes(), [], 9) == []


@pytest.mark.parametrize("count", [0, 1.5, 1001])
def test_a_bad_count_is_refused(count):
    with pytest.raises(ValueError, match="count must"):
        worth_captioning(Scenes(), [], count)
