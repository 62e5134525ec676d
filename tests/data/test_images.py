import base64
import os
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

from keras_intraspeech.data import find_images, images, jitter, read_image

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


# Red counts the columns and green the rows, so a pixel says where it came from.
ROWS, COLUMNS = np.mgrid[:50, :100]
IMAGES = np.stack([np.dstack([COLUMNS, ROWS, 0 * ROWS])] * 200).astype(np.uint8)


def test_a_crop_keeps_all_but_the_zoom():
    changed = jitter(IMAGES, np.random.default_rng(0), zoom=0.2, mirror=False).astype(int)
    assert changed.shape == IMAGES.shape
    widths, heights = (changed[:, -1, -1, :2] - changed[:, 0, 0, :2] + 1).T
    assert 79 <= widths.min() < 85 and 39 <= heights.min() < 43


def test_about_half_are_mirrored():
    changed = jitter(IMAGES, np.random.default_rng(0), zoom=0)
    same = (changed == IMAGES).all(axis=(1, 2, 3))
    np.testing.assert_array_equal(changed[~same], IMAGES[~same, :, ::-1])
    assert 0.35 < same.mean() < 0.65


def test_only_the_chosen_images_are_mirrored():
    chosen = np.arange(200) % 2 == 0
    changed = jitter(IMAGES, np.random.default_rng(0), zoom=0, mirror=chosen)
    mirrored = (changed != IMAGES).any(axis=(1, 2, 3))
    assert not mirrored[~chosen].any() and 0.35 < mirrored[chosen].mean() < 0.65
    each, every = (jitter(IMAGES, np.random.default_rng(0), mirror=m) for m in ([True] * 200, True))
    np.testing.assert_array_equal(each, every)
    with pytest.raises(ValueError, match="one for each of the 200 images"):
        jitter(IMAGES, np.random.default_rng(0), mirror=[True])


def test_the_generator_decides_and_the_input_is_spared():
    images = IMAGES[:4].copy()
    first, again, other = (jitter(images, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert first.dtype == np.uint8
    np.testing.assert_array_equal(first, again)
    np.testing.assert_array_equal(images, IMAGES[:4])
    assert (first != other).any()


def test_about_half_are_shrunk_whole_and_in_proportion():
    changed = jitter(IMAGES, np.random.default_rng(0), zoom=0, mirror=False, shrink=0.5).astype(int)
    columns, rows = changed[:, 0, :, 0], changed[:, :, 0, 1]
    # Only the margins repeat the first and the last column, so the rest show the scale.
    widths = ((columns > 0) & (columns < 99)).sum(axis=1) / 98
    heights = ((rows > 0) & (rows < 49)).sum(axis=1) / 48
    assert 0.35 < (changed != IMAGES).any(axis=(1, 2, 3)).mean() < 0.65
    assert 0.49 <= widths.min() < 0.55
    np.testing.assert_allclose(widths, heights, atol=0.035)
    assert (np.diff(columns) >= 0).all() and (np.diff(rows) >= 0).all()
    assert columns[:, 0].max() <= 1 and columns[:, -1].min() >= 98
    assert len(set((columns == 0).sum(axis=1))) > 10


def test_wear_changes_that_share_of_the_images_a_little():
    changed = jitter(IMAGES, np.random.default_rng(0), zoom=0, mirror=False, wear=0.3)
    errors = np.abs(changed - IMAGES.astype(int)).mean(axis=(1, 2, 3))
    assert 0.2 < (errors > 0).mean() < 0.4
    assert errors.max() < 10


# 64 by 32 pixels, red beside blue, with a quarter turn clockwise. The plugin cannot write HEIC.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAchtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAADRpbG9jAAAAAERAAAIAAQAAAAAB7AABAAAAAAAAAGoAAgAAAAACVgABAAAAAAAAACQAAAA4aWluZgAAAAAA"
    "AgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAABB2lwcnAAAADm"
    "aXBjbwAAAHZodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQAq"
    "QgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbq5Ka5uAhoMCAAAAMDIAAAAwAhYgABAAZEAcFzwIkAAAATY29scm5jbHgAAQAN"
    "AAaAAAAAFGlzcGUAAAAAAAAAQAAAAEAAAAAoY2xhcAAAAEAAAAABAAAAIAAAAAEAAAAAAAAAAv///+AAAAACAAAAEHBp"
    "eGkAAAAAAwgICAAAAAlpcm90AwAAABlpcG1hAAAAAAAAAAEAAQaBAgMFhIYAAAAaaXJlZgAAAAAAAAAOY2RzYwACAAEA"
    "AQAAAJZtZGF0AAAAZigBrxOA+BDhp//8TSj/+nXPD9PMiYn/+tNSR/hUO//WicPySkWzrHl9nv8H4h1KpEq3xpK+HfM2"
    "sf+d4tvFAhneIy6JZXLEP+zlxMa+qdw77mN6fapRbf83mqG4xuGn3Gx6O58SuAAAAAZFeGlmAABNTQAqAAAACAABARIA"
    "AwAAAAEABgAAAAAAAA=="
)


@pytest.mark.parametrize("brand", [b"heic", b"mif1"])
@pytest.mark.parametrize("name", ["IMG_1.HEIC", "a.heif", "a.hif"])
def test_a_phones_photo_is_found_and_turned_once(tmp_path, name, brand):
    (tmp_path / name).write_bytes(HEIC[:8] + brand + HEIC[12:])
    (path,) = find_images(tmp_path)
    pixels = read_image(path)
    assert pixels.shape == (64, 32, 3)
    np.testing.assert_allclose(pixels[[8, 56], 16], [(255, 0, 0), (0, 0, 255)], atol=8)
    path.write_bytes(HEIC[:-30])
    with pytest.raises(ValueError, match=f"Cannot read .*{name}"):
        read_image(path)


def test_other_new_formats_are_read_or_else_named(tmp_path):
    for name in ("a.avif", "b.jp2"):
        Image.new("RGB", (8, 8), "red").save(tmp_path / name)
    (tmp_path / "c.jxl").write_bytes(b"\xff\x0a")
    *readable, other = find_images(tmp_path)
    np.testing.assert_allclose([read_image(p)[0, 0] for p in readable], [(255, 0, 0)] * 2, atol=8)
    with pytest.raises(ValueError, match="c.jxl: it is not an image in one of the formats"):
        read_image(other)
