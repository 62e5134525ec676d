import errno
import os

import numpy as np
import pytest
from PIL import Image

from keras_intraspeech.data import Preprocessor, Tokenizer
from keras_intraspeech.data.cache import ImageCache


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("INTRASPEECH_CACHE", str(tmp_path / "cache"))
    return ImageCache(Preprocessor(Tokenizer.bytes_only(), 4, (4, 6)))


def color_of(cache, path):
    return cache.preprocessor.images(list(cache.store([path])))[0, 0, 0].tolist()


def test_a_change_is_noticed_even_with_the_same_size_and_time(cache, tmp_path):
    path = tmp_path / "a.bmp"
    Image.new("RGB", (9, 9), "red").save(path)
    stat = path.stat()
    assert color_of(cache, path) == color_of(cache, path) == [255, 0, 0]
    assert cache.made == 1
    Image.new("RGB", (9, 9), "blue").save(path)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert color_of(cache, path) == [0, 0, 255]


DAMAGE = {
    "cut": lambda content, other: content[:5],
    "empty": lambda content, other: b"",
    "zeros": lambda content, other: bytes(len(content)),
    "flipped": lambda content, other: b"\xff" + content[1:],
    "another's": lambda content, other: other,
    "unchecked": lambda content, other: bytes(4 * 6 * 3),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_never_used_and_is_made_again(cache, damage):
    image = np.full((4, 6, 3), 7, np.uint8)
    stored = list(cache.store([image, image + 1]))
    path, other = (cache.path(entry.digest) for entry in stored)
    path.write_bytes(DAMAGE[damage](path.read_bytes(), other.read_bytes()))
    with pytest.raises(OSError, match=f"{path.name} was damaged"):
        np.asarray(stored[0])
    assert color_of(cache, image) == [7, 7, 7]


def test_makers_do_not_share(cache):
    assert ImageCache(cache.preprocessor, "other").path("abc") != cache.path("abc")


def test_a_full_disk_is_named_and_is_no_fault_of_the_image(cache, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space.*INTRASPEECH_CACHE") as error:
        list(cache.store([np.zeros((4, 6, 3), np.uint8)], on_unreadable=print))
    assert str(tmp_path / "cache") in str(error.value)


def test_a_broken_image_is_named(cache, tmp_path):
    (tmp_path / "bad.png").write_bytes(b"no")
    images, errors = [tmp_path / "bad.png", np.zeros((4, 6, 3), np.uint8)], []
    assert [x is None for x in cache.store(images, errors.append)] == [True, False]
    assert "bad.png" in str(errors[0])
    with pytest.raises(ValueError, match="bad.png"):
        list(cache.store(images))
