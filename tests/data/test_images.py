import os
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

from keras_intraspeech.data import find_images, images, read_image

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 9, 3), dtype=np.uint8)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_exif_rotation_is_applied_once(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PIXELS).save(tmp_path / name, exif=exif, lossless=True)
    np.testing.assert_array_equal(read_image(tmp_path / name), np.rot90(PIXELS, -1))


@pytest.mark.parametrize(
    ("image", "name", "options", "expected"),
    [
        (Image.new("L", (2, 2), 70), "a.png", {}, (70, 70, 70)),
        (Image.new("I;16", (2, 2), 70 * 257), "a.png", {}, (70, 70, 70)),
        (Image.new("I;16", (2, 2), 9), "a.png", {"transparency": 9}, (255, 255, 255)),
        (Image.new("I;16", (2, 2), 70 * 257), "a.tif", {"tiffinfo": {262: 0}}, (185, 185, 185)),
        (Image.new("RGBA", (2, 2), (255, 0, 0, 51)), "a.png", {}, (255, 204, 204)),
        (Image.new("P", (2, 2), (9, 8, 7)), "a.gif", {"transparency": 0}, (255, 255, 255)),
        (Image.new("CMYK", (2, 2), (255, 0, 0, 0)), "a.tif", {}, (0, 255, 255)),
        (
            Image.new("RGB", (2, 2), "red"),
            "a.gif",
            {"save_all": True, "append_images": [Image.new("RGB", (2, 2), "blue")]},
            (255, 0, 0),
        ),
    ],
    ids=[
        "grey",
        "16-bit",
        "16-bit clear",
        "zero is white",
        "alpha",
        "palette clear",
        "cmyk",
        "animation",
    ],
)
def test_pixels_are_as_a_viewer_shows_them(tmp_path, image, name, options, expected):
    image.save(tmp_path / name, **options)
    np.testing.assert_array_equal(read_image(tmp_path / name), np.full((2, 2, 3), expected))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_every_orientation_matches_pillows(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PIXELS).save(tmp_path / name, exif=exif)
    with Image.open(tmp_path / name) as image:
        np.testing.assert_array_equal(read_image(tmp_path / name), ImageOps.exif_transpose(image))


def test_odd_tags_do_not_spoil_a_photo(tmp_path):
    # The resolution, which should be a fraction, is text.
    tags = struct.pack(">HHHIHHHHI4sI", 2, 0x0112, 3, 1, 6, 0, 0x011A, 2, 3, b"72", 0)
    Image.fromarray(PIXELS).save(tmp_path / "a.png", exif=b"Exif\0\0MM\0*\0\0\0\x08" + tags)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), np.rot90(PIXELS, -1))
    Image.fromarray(PIXELS).save(tmp_path / "a.png", exif=b"Exif\0\0nonsense")
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), PIXELS)


def test_twelve_bits_reach_white(tmp_path):
    Image.new("I;16", (2, 2), 0xFFFF).save(path := tmp_path / "a.tif")
    sixteen, twelve = (struct.pack("<HHIH", 258, 3, 1, bits) for bits in (16, 12))
    assert sixteen in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(sixteen, twelve))
    assert (read_image(path) == 255).all()


def test_unreadable_files_are_named(tmp_path, monkeypatch):
    path = tmp_path / "a.png"
    with pytest.raises(FileNotFoundError, match="a.png"):
        read_image(path)
    Image.fromarray(PIXELS).save(path)
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="a.png.*limit of 50"):
        patch.setattr(images, "MAX_PIXELS", 50)
        read_image(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match="a.png.*truncated"):
        read_image(path)
    path.write_text("hello")
    with pytest.raises(ValueError, match="a.png.*not an image"):
        read_image(path)
    os.mkfifo(tmp_path / "pipe.png")
    with pytest.raises(ValueError, match="pipe.png.*not a plain file"):
        read_image(tmp_path / "pipe.png")


def test_folders_are_expanded_in_order(tmp_path):
    wanted = ["a.JPG", "b/c.png", "d.webp"]
    for name in [*wanted, "notes.txt", "._a.JPG", ".cache/e.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert find_images(str(tmp_path)) == [tmp_path / name for name in wanted]
    given = [tmp_path / "notes.txt", tmp_path / "a.JPG"]
    assert find_images(given) == given
    (tmp_path / "empty").mkdir()
    with pytest.raises(ValueError, match="empty holds no images"):
        find_images([tmp_path / "empty"])
    with pytest.raises(FileNotFoundError, match="absent"):
        find_images([tmp_path / "absent"])


def test_every_sample_file_reads(shared_data):
    paths = find_images(shared_data / "images")
    assert len(paths) > 150
    for path in paths:
        pixels = read_image(path)
        assert (pixels.dtype, pixels.shape[2:]) == (np.uint8, (3,)), path


@pytest.mark.parametrize("orientation", [3, 6, 7])
def test_rotated_photos_come_out_upright(shared_data, orientation):
    upright, photo = (
        read_image(shared_data / f"images/exif/Portrait_{n}.jpg") for n in (1, orientation)
    )
    assert np.abs(photo.astype(int) - upright).mean() < 5


def test_transparent_samples_have_a_white_background(shared_data):
    paths = sorted((shared_data / "images/pngsuite").glob("tb*.png"))
    corners = {path.name: read_image(path)[0, 0].tolist() for path in paths}
    assert len(corners) == 9
    assert corners == dict.fromkeys(corners, [255, 255, 255])
