"""Changes to images that leave their captions true."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter


def jitter(
    images: NDArray[np.uint8],
    rng: np.random.Generator,
    zoom: float = 0.12,
    mirror: bool = True,
    shrink: float = 0.0,
    wear: float = 0.0,
) -> NDArray[np.uint8]:
    """Crops each image a little, stretches it back to size, and mirrors half of them.

    Args:
        images: `[N, H, W, 3]`.
        rng: The source of randomness.
        zoom: The largest share of the width, and of the height, that is cut off.
        mirror: Turn this off if captions say "left" or "right".
        shrink: Half of the images are instead made smaller by up to this share, as if seen from
            further away, and their edges are stretched to fill the frame.
        wear: The share of the images that are also blurred, compressed or made noisy. A model
            that has seen only exact renderings fails on anything that has been resized.
    """
    height, width = images.shape[1:3]
    size = np.array([width, height])
    changed = np.empty_like(images)
    for index, image in enumerate(images):
        if shrink and rng.random() < 0.5:
            picture = _shrunk(image, 1 - rng.uniform(0, shrink), rng)
        else:
            cut = rng.uniform(0, zoom, 2) * size
            corner = rng.uniform(0, 1, 2) * cut
            (left, top), (right, bottom) = corner, np.minimum(corner + size - cut, size)
            picture = Image.fromarray(image).resize(
                (width, height), Image.Resampling.NEAREST, (left, top, right, bottom)
            )
        if mirror and rng.random() < 0.5:
            picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        changed[index] = (
            _worn(picture, rng) if wear and rng.random() < wear else np.asarray(picture)
        )
    return changed


def _shrunk(image: NDArray[np.uint8], scale: float, rng: np.random.Generator) -> Image.Image:
    for axis, side in enumerate(image.shape[:2]):
        places = (np.arange(side) + 0.5 - rng.uniform(0, side * (1 - scale))) / scale
        image = image.take(np.floor(places).astype(int), axis, mode="clip")
    return Image.fromarray(image)


def _worn(picture: Image.Image, rng: np.random.Generator) -> NDArray[np.uint8]:
    blurs, compresses, speckles = rng.random(3) < (0.7, 0.4, 0.4)
    if blurs:
        picture = picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.9)))
    if compresses:
        picture.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(60, 96)))
        picture = Image.open(file)
    pixels = np.asarray(picture, np.float32) + rng.normal(0, 3, 3).astype(np.float32)
    if speckles:
        pixels += rng.uniform(0, 20) * (rng.random(pixels.shape, np.float32) - 0.5)
    return np.clip(pixels + 0.5, 0, 255).astype(np.uint8)
