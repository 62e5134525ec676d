"""Images and captions, in any of the forms that a Keras user has them, turned into batches.

A data set of single examples, such as TFDS's `coco_captions`, is read once. Streaming it would
shuffle only within a buffer, and would decode each image, and run a tower on it, in every epoch.
"""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from PIL import Image

from keras_intraspeech.data.batching import Batch, MixedBatches, checked_weights, row_count, wanted
from keras_intraspeech.data.images import images_in
from keras_intraspeech.data.preprocessor import Preprocessor, positional
from keras_intraspeech.data.streams import Stream, elements, is_endless, is_stream

_AT_ONCE = 32
_KEYS = dict(images="images", image="images", captions="captions", caption="captions")
_KEYS |= dict(text="captions", unlabeled="unlabeled", weights="weights", sample_weight="weights")


def named(element: Any, bare: str) -> Batch:
    """Returns the "images", "captions", "weights" and "unlabeled" of an example or a batch.

    Args:
        element: A dict; `(images, captions)`, `(images, captions, weights)` or
            `((images, captions), unlabeled)`; or one thing.
        bare: What that one thing is.
    """
    match element:
        case Mapping():
            if not (found := {_KEYS[k]: v for k, v in element.items() if k in _KEYS}):
                raise ValueError(
                    f'Expected a dict of "images" and "captions", but its keys are {list(element)}.'
                    " If those are splits, choose one."
                )
            return found
        case tuple([tuple([images, captions]), unlabeled]):
            return dict(images=images, captions=captions, unlabeled=unlabeled)
        case tuple([x, *rest]) if not rest or _is_dict(x):
            more = dict(zip(("captions", "weights"), rest, strict=False))
            return {k: v for k, v in more.items() if v is not None} | named(x, bare)
        case tuple([images, captions]):
            return dict(images=images, captions=captions)
        case tuple([images, captions, third]):
            is_weight = np.asarray(third).dtype.kind in "biuf" and np.ndim(third) <= 1
            last = "weights" if is_weight else "unlabeled"
            return {"images": images, "captions": captions, last: third}
    return {bare: element}


def is_single(columns: Batch) -> bool:
    """Says whether what `named` returned is one example, and not a batch."""
    has_one_text = isinstance(columns.get("captions"), str | bytes)
    if (images := columns.get("images")) is None:
        return has_one_text
    if isinstance(images, str | bytes | os.PathLike | Image.Image):
        return True
    return len(getattr(images, "shape", ())) == 3 and (has_one_text or images.shape[-1] == 3)


def given(x: Any, y: Any, bare: str) -> Batch:
    """Is `named` for a call's own arguments, where a tuple may also be a list of things."""
    if y is not None:
        return (named(x, bare) if _is_dict(x) else {"images": x}) | {"captions": y}
    if isinstance(x, list) and x and _is_dict(x[0]):
        rows = [named(row, bare) for row in x]
        return {name: [row.get(name) for row in rows] for name in rows[0]}
    if isinstance(x, tuple) and (not x or any(is_single({"images": part}) for part in x)):
        return {bare: list(x)}
    return named(x, bare)


def caption_batches(
    x: Any,
    y: Any,
    preprocessor: Preprocessor,
    batch_size: int | None = None,
    reads: Collection[str] = ("images", "captions"),
    **more: Any,
) -> MixedBatches | Stream:
    """Turns whatever `fit()` was given into batches of pixels and tokens.

    Args:
        x: What `mix` returns; what `named` takes; or a data set of such examples or batches.
        y: Captions, if `x` is images.
        preprocessor: The model's.
        batch_size: For all but `mix` and a data set of batches; 64 by default.
        reads: Which of "images" and "captions" the model reads.
        **more: The `weights` of the examples and the `unlabeled` images, or None.
    """
    more, bare = {k: v for k, v in more.items() if v is not None}, next(iter(reads))
    if isinstance(more.get("unlabeled"), str | os.PathLike):
        more["unlabeled"] = images_in(more["unlabeled"])
    elif is_stream(more.get("unlabeled")):
        more["unlabeled"] = _read_once(more["unlabeled"], preprocessor, ["images"])["images"]
    if isinstance(x, MixedBatches):
        if more:
            columns = x.columns | {"unlabeled": x.unlabeled} | more
            x = MixedBatches(columns, x.batch_size, x.unlabeled_batch_size, x.augment, x.seed)
        return x.prepared(preprocessor, reads)
    if is_stream(x):
        x = Stream(x, partial(named, bare=bare))
    if isinstance(x, Stream) and not (is_single(x.first) or _has_many_captions(x.first)):
        if more:
            raise ValueError(f"With a data set of batches, put the {next(iter(more))} in each one.")
        return _streamed(x, preprocessor, reads)
    if isinstance(x, Stream):
        batch_size = batch_size or (None if is_single(x.first) else len(x.first["images"]))
        columns = _read_once(x.source, preprocessor, reads)
    elif _holds_examples(x):
        columns = _read_once(x, preprocessor, reads)
    elif is_single(columns := given(x, y, bare)):
        columns = {name: [value] for name, value in columns.items()}
    columns = wanted(columns | more, reads)
    return MixedBatches(columns, batch_size or 64).prepared(preprocessor, reads)


def _is_dict(x: Any) -> bool:
    return isinstance(x, Mapping)


def _has_many_captions(columns: Batch) -> bool:
    return _is_dict(columns.get("captions"))


def _holds_examples(x: Any) -> bool:
    is_indexed = hasattr(x, "__getitem__") and hasattr(x, "__len__") and not _is_dict(x)
    if not is_indexed or hasattr(x, "__array__") or isinstance(x, tuple) or not len(x):
        return False
    return _is_dict(x[0])


def _streamed(stream: Stream, preprocessor: Preprocessor, reads: Collection[str]) -> Stream:
    def prepare(batch: Batch) -> Batch:
        columns = {name: positional(x, name) for name, x in wanted(batch, reads).items()}
        row_count({name: x for name, x in columns.items() if name != "unlabeled"})
        if "weights" in columns:
            columns["weights"] = checked_weights(columns["weights"])
        return preprocessor(columns)

    prepare(stream.first)
    return stream.but(prepare=prepare)


def _read_once(examples: Any, preprocessor: Preprocessor, reads: Collection[str]) -> Batch:
    """Returns columns with a row for each caption. The images are kept on disk."""
    if is_endless(examples):
        raise ValueError("This data set never ends. Leave out repeat(), and set epochs instead.")
    rows: list[tuple[int, str, Any]] = []

    def images() -> Iterator[Any]:
        for index, example in enumerate(_singles(examples, next(iter(reads)))):
            try:
                example = wanted(example, reads)
                if texts := _texts(example["captions"]) if "captions" in reads else [""]:
                    place = rows[-1][0] + 1 if rows else 0
                    rows.extend((place, text, example.get("weights")) for text in texts)
                    yield preprocessor.pixels([example["images"]])[0] if "images" in reads else None
            except ValueError as error:
                cause = str(error).replace("Image 0", "its image")
                raise ValueError(f"Example {index}: {cause}") from error

    stored = list(_stored(images(), preprocessor) if "images" in reads else images())
    if not rows:
        raise ValueError("The data set holds no captions.")
    places, captions, weights = zip(*rows, strict=True)
    columns = {"images": [stored[place] for place in places], "captions": captions}
    return columns | ({} if weights[0] is None else {"weights": weights})


def _singles(examples: Any, bare: str) -> Iterator[Batch]:
    """Yields each example of a data set, undoing `batch()`."""
    spec: Any = getattr(examples, "element_spec", None)
    if _is_dict(spec) and "image" in spec and len(shape := tuple(spec["image"].shape)) == 4:
        if None in shape[1:3]:
            raise ValueError(
                "The images in these batches may be padded. "
                "Leave the data set unbatched, and give fit() the batch_size."
            )
    for element in elements(examples):
        if is_single(columns := named(element, bare)):
            yield columns
        elif _has_many_captions(columns):
            pairs = zip(columns["images"], columns["captions"]["text"], strict=True)
            yield from ({"images": image, "captions": texts} for image, texts in pairs)
        else:
            yield from ({"images": image} for image in wanted(columns, ["images"])["images"])


def _texts(captions: Any) -> list[str]:
    if _is_dict(captions):
        captions = captions.get("text")
    elif isinstance(captions, list) and all(map(_is_dict, captions)):
        captions = [row.get("text") for row in captions]
    items = np.array(captions, object)
    if not all(isinstance(text, str | bytes) for text in items.flat):
        raise ValueError(f"a caption must be text, not {captions!r:.60}.")
    # Empty strings pad a list of captions.
    return [text for text in positional(items.ravel(), "captions") if text or not items.ndim]


def _stored(images: Iterator[Any], preprocessor: Preprocessor) -> Iterable[Any]:
    shape, dtype = preprocessor.image_spec
    parts = iter(lambda: list(islice(images, _AT_ONCE)), [])
    if dtype != "uint8":
        return chain.from_iterable(map(preprocessor.cached, parts))
    # The mapping outlives the file's name and handle, and the space is freed along with it.
    with tempfile.TemporaryFile() as file:
        for part in parts:
            file.write(preprocessor.images(part).tobytes())
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r")).reshape(-1, *shape) if file.tell() else []
