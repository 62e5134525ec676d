"""What a grounded agent keeps beside its weights, so that it can be taught more and be tried."""

import io
import json
import math
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from keras_intraspeech.presets import folders

MAX_KEEPSAKES = 1 << 30
KEPT_SCENES = 500
_NOTES = "captions", "words", "objects"


@dataclass(frozen=True)
class Keepsakes:
    """The content of a preset's `assets/keepsakes.npz`. Version 1 holds only `frames`.

    Attributes:
        frames, captions: Those of its lessons. A frame from version 1 has an empty caption.
        words: The names that it learned from them.
        scenes: Other frames of its world, which may show anything.
        objects: The definitions of taught things, as JSON-able data. No training reads them.
    """

    frames: Any = ()
    captions: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    scenes: Any = ()
    objects: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def unpack(cls, content: bytes) -> Self:
        """Reads a model's `keepsakes`."""
        arrays = dict(np.load(io.BytesIO(content))) if content else {}
        frames = arrays.get("frames", ())
        try:
            notes = json.loads(arrays["notes"].tobytes()) if "notes" in arrays else {}
            kept = cls(
                frames, scenes=arrays.get("scenes", ()), **{"captions": [""] * len(frames), **notes}
            )
            texts = *kept.captions, *kept.words, *(entry["name"] for entry in kept.objects)
            if len(kept.captions) != len(frames) or not all(isinstance(t, str) for t in texts):
                raise ValueError("they do not fit its frames")
        except (ValueError, TypeError, KeyError) as error:
            raise ValueError(f"The notes in this agent's keepsakes are damaged: {error}.") from None
        return kept

    @classmethod
    def of_preset(cls, folder: Path) -> Self:
        """Reads a preset's, without loading its model."""
        metadata = folders.read_metadata(folder)
        if folders.KEEPSAKES not in metadata["checksums"]:
            return cls()
        check_keepsakes(path := folders.checked_file(folder, folders.KEEPSAKES, metadata))
        return cls.unpack(path.read_bytes())

    def pack(self) -> bytes:
        """Returns what `unpack` reads."""
        notes = json.dumps({name: getattr(self, name) for name in _NOTES}).encode()
        frames, scenes = (np.asarray(images, np.uint8) for images in (self.frames, self.scenes))
        file = io.BytesIO()
        np.savez_compressed(file, frames=frames, scenes=scenes, notes=np.frombuffer(notes, "u1"))
        return file.getvalue()


def check_keepsakes(path: Path) -> None:
    """Refuses all but a `.npz` file of plain arrays, from their headers alone."""
    size = 0
    try:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                with archive.open(name) as member:
                    if np.lib.format.read_magic(member) != (1, 0):
                        raise ValueError(f"{name} is not a simple array.")
                    shape, _, dtype = np.lib.format.read_array_header_1_0(member)
                if dtype.hasobject:
                    raise ValueError(f"{name} is a pickle, which could run code.")
                size += abs(math.prod(shape)) * dtype.itemsize
        if size > MAX_KEEPSAKES:
            raise ValueError(f"it unpacks to {size:,} bytes; the limit is {MAX_KEEPSAKES:,}.")
    except (ValueError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"{path} is no NumPy archive of plain arrays: {error}") from error
