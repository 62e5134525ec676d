import io

import numpy as np
import pytest
from PIL import Image

from keras_intraspeech.data.sheets import check_gif, check_picture, write_gif, write_picture

NOISE = np.random.default_rng(0).integers(256, size=(2, 9, 9, 3), dtype=np.uint8)


@pytest.mark.parametrize("name", ["a.png", "a.JPG", "a.webp"])
def test_a_picture_is_its_commands_own_until_it_is_edited(tmp_path, name):
    write_picture(path := tmp_path / name, Image.fromarray(NOISE[0]), "imagine")
    check_picture(path, "imagine", False)
    with pytest.raises(ValueError, match="Will not replace"):
        check_picture(path, "render", False)
    with Image.open(path) as picture:
        tags = picture.getexif()
    Image.fromarray(NOISE[1]).save(path, exif=tags)
    with pytest.raises(ValueError, match="Will not replace"):
        check_picture(path, "imagine", False)
    check_picture(path, "imagine", True)


def test_a_stamped_gif_plays_as_before_and_is_known_again(tmp_path):
    first, second = map(Image.fromarray, NOISE // 128 * 255)
    first.save(plain := io.BytesIO(), "GIF", save_all=True, append_images=[second], duration=50)
    write_gif(path := tmp_path / "a.gif", plain.getvalue(), "run")
    with Image.open(path) as gif:
        assert gif.n_frames == 2
        gif.seek(1)
        assert gif.convert("RGB").tobytes() == second.tobytes()
    check_gif(path, "run", False)
    with pytest.raises(ValueError, match="Will not replace"):
        check_gif(path, "demo", False)
    for content in (plain.getvalue(), path.read_bytes().replace(b"GIF89a", b"GIF87a"), b"a,b"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="Will not replace"):
            check_gif(path, "run", False)
