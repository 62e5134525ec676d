"""A captioner as a TensorFlow SavedModel, made of TensorFlow's own operations alone."""

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import keras

from keras_intraspeech.data.tokenizer import Tokenizer
from keras_intraspeech.data.towers import TowerPreprocessor
from keras_intraspeech.files import check_folder, check_output, file_digest, writing
from keras_intraspeech.layers import Tensor
from keras_intraspeech.presets.cards import export_card
from keras_intraspeech.presets.folders import CARD, LIBRARY, to_json
from keras_intraspeech.tokens import END

_GRAPH = "saved_model.pb"
_RECORD = "export.json"
"""Holds the checksum of each file that was written, by which an earlier export is known."""
_REPLACED = (_GRAPH, "fingerprint.pb", "variables/*", CARD)
_BITS = 22
"""Pillow's resampling weights are integers with this many bits after the point."""
_UNREADABLE = "\N{REPLACEMENT CHARACTER}"


def check_export(path: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Raises unless this backend can export, and `path` is new, empty or our own earlier export."""
    if keras.backend.backend() != "tensorflow":
        raise ValueError(
            f"A SavedModel is written with the TensorFlow backend, not {keras.backend.backend()}. "
            "Save a preset, and run: KERAS_BACKEND=tensorflow intraspeech export PRESET --out DIR"
        )
    check_folder(folder := Path(path).expanduser().absolute())
    what = "holds no unchanged export of a captioner"
    check_output(folder, _is_our_export, overwrite, what=what, advice="Choose a new folder")


def export_captioner(captioner: Any, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Writes a SavedModel that captions as `generate` does, with the tower if there is one.

    Its `serve` maps uint8 `[N, H, W, 3]` to N strings. Its default signature takes `images`, and
    returns them as `captions`. Its `README.md` has the licence and credit of the captioner's card.

    Args:
        captioner: A `Captioner`. Its present sampler is exported with it.
        path: A new folder, an empty one, or an earlier export to replace.
        overwrite: Write into any folder, over another SavedModel and its `README.md`.
    """
    check_export(path, overwrite)
    import tensorflow as tf

    images = [tf.TensorSpec((None, None, None, 3), tf.uint8, name="images")]
    serve = tf.function(_caption_function(captioner), input_signature=images, autograph=False)
    named = tf.function(lambda images: {"captions": serve(images)}, images, autograph=False)
    module = tf.Module()
    # `serve` owns the weights, or `load(path).serve(images)` would find them already collected.
    module.serve = tf.Module()
    module.serve.__call__ = serve
    module.serve.weights = list(serve.get_concrete_function().variables)

    origin, tower = captioner.origin, getattr(captioner.preprocessor, "tower", None)
    is_changed = not (origin and origin.describes(captioner))
    card = export_card(origin.card if origin else "", is_changed, tower and tower.address)

    folder = Path(path).expanduser().resolve()
    with writing(path):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".exporting-") as staging:
            try:
                tf.saved_model.save(module, staging, signatures=named)
            except tf.errors.OpError as error:
                raise OSError(error.message) from error
            Path(staging, CARD).write_bytes(card.encode())
            _move_into_place(Path(staging), folder)


def _is_our_export(folder: Path) -> bool:
    try:
        written = json.loads((folder / _RECORD).read_bytes())[LIBRARY]
        return _digests(folder).items() <= written.items()
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False


def _digests(folder: Path) -> dict[str, str]:
    """Returns the checksum of each file in a folder that an export would replace."""
    paths = (path for pattern in _REPLACED for path in folder.glob(pattern))
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in paths}


def _move_into_place(staging: Path, folder: Path) -> None:
    """The graph goes first and comes last, so a kill cannot leave a mixture that loads."""
    new = _digests(staging)
    (staging / _RECORD).write_bytes(to_json({LIBRARY: new}))
    for name in _digests(folder):
        (folder / name).unlink()
    for name in (_RECORD, *reversed(new)):
        (folder / name).parent.mkdir(exist_ok=True)
        os.replace(staging / name, folder / name)


def _caption_function(captioner: Any) -> Any:
    import tensorflow as tf

    preprocessor = captioner.preprocessor
    tower = preprocessor.tower.network() if isinstance(preprocessor, TowerPreprocessor) else None

    def caption(image: Tensor) -> Tensor:
        x = resized(image, preprocessor.image_size)[None]
        if tower is not None:
            x = tf.cast(tower(x), tf.float16)
        captioner.seed_sampler()
        tokens = captioner._decode(x, preprocessor.sequence_length)
        return spelled(tokens[0], preprocessor.tokenizer)

    def captions(images: Tensor) -> Tensor:
        text = tf.TensorSpec((), tf.string)
        return tf.map_fn(caption, images, fn_output_signature=text, parallel_iterations=1)

    return captions


def resized(image: Tensor, size: tuple[int, int]) -> Tensor:
    """Stretches uint8 `[H, W, 3]` to `size` with the arithmetic of Pillow's bicubic filter.

    `tf.image.resize` rounds otherwise, and one level of difference can change a caption.
    """
    import tensorflow as tf

    def stretch() -> Tensor:
        columns = _resampled(tf.transpose(image, (1, 0, 2)), size[1])
        return _resampled(tf.transpose(columns, (1, 0, 2)), size[0])

    fits = tf.reduce_all(tf.equal(tf.shape(image)[:2], size))
    return tf.ensure_shape(tf.cond(fits, lambda: image, stretch), (*size, 3))


def _resampled(lines: Tensor, count: int) -> Tensor:
    """Resizes the first axis."""
    import tensorflow as tf

    length = tf.shape(lines)[0]
    scale = tf.cast(length, tf.float64) / count
    reach = tf.maximum(scale, 1)
    centers = (tf.range(count, dtype=tf.float64)[:, None] + 0.5) * scale
    first = tf.maximum(tf.cast(centers - 2 * reach + 0.5, tf.int32), 0)
    stop = tf.minimum(tf.cast(centers + 2 * reach + 0.5, tf.int32), length)
    taps = tf.reduce_max(stop - first)
    places = first + tf.range(taps)
    x = tf.abs((tf.cast(places, tf.float64) - centers + 0.5) / reach)
    cubic = tf.where(x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (((x - 5) * x + 8) * x - 4))
    cubic *= tf.cast((x < 2) & (places < stop), tf.float64)
    cubic /= tf.reduce_sum(cubic, axis=1, keepdims=True)
    weights = tf.cast(cubic * (1 << _BITS) + 0.5 * tf.sign(cubic), tf.int32)
    places = tf.minimum(places, length - 1)

    # A tap at a time, so that memory does not grow with the photograph.
    def add(tap: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
        pixels = tf.cast(tf.gather(lines, places[:, tap]), tf.int32)
        return tap + 1, total + pixels * weights[:, tap, None, None]

    half = tf.fill((count, tf.shape(lines)[1], 3), 1 << (_BITS - 1))
    _, total = tf.while_loop(lambda tap, _: tap < taps, add, (0, half), parallel_iterations=1)
    return tf.cast(tf.clip_by_value(total // (1 << _BITS), 0, 255), tf.uint8)


def spelled(tokens: Tensor, tokenizer: Tokenizer) -> Tensor:
    """Returns the string that `Tokenizer.decode` gives for one row of ids."""
    import tensorflow as tf

    is_spoken = tf.equal(tf.cumsum(tf.cast(tf.equal(tokens, END), tf.int32)), 0)
    pieces = tf.gather(tf.constant(tokenizer.piece_bytes()), tf.boolean_mask(tokens, is_spoken))
    text = tf.strings.reduce_join(pieces)

    # SentencePiece marks each byte that is not UTF-8, where TensorFlow marks a broken run once.
    points, starts = tf.strings.unicode_decode_with_offsets(text, "UTF-8")
    ends = tf.concat([starts, [tf.cast(tf.strings.length(text), starts.dtype)]], 0)[1:]
    letters = tf.strings.substr(text, starts, ends - starts)
    is_broken = tf.equal(points, ord(_UNREADABLE)) & tf.not_equal(letters, _UNREADABLE)
    letters = tf.where(is_broken, _UNREADABLE, letters)
    text = tf.strings.reduce_join(tf.repeat(letters, tf.where(is_broken, ends - starts, 1)))

    spaces = "".join(rf"\x{{{c:X}}}" for c in range(sys.maxunicode + 1) if chr(c).isspace())
    return tf.strings.strip(tf.strings.regex_replace(text, f"[{spaces}]+", " "))
