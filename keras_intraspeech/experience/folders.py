"""Toyhouse frames written to a folder: PNG files, and their captions in `metadata.jsonl`."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from PIL import Image

from keras_intraspeech.data.files import check_folder
from keras_intraspeech.data.tables import write_table
from keras_intraspeech.experience.frames import (
    POINTED_OUT,
    Frame,
    captioned_frames,
    frames_showing,
    unlabeled_frames,
)
from keras_intraspeech.experience.seeds import world_seeds
from keras_intraspeech.names import resolve
from keras_intraspeech.worlds.toyhouse import FURNITURE, ToyhouseEnv

METADATA = "metadata.jsonl"
MAX_FRAMES = 1_000_000
_PATIENCE = 100
"""Houses in a row that may give no usable view, before the search is given up."""


class FrameFolder:
    """Frames of training houses, to be written to a new or empty folder.

    The arguments are checked here, so that `write` does not start on a job that it must refuse.

    Args:
        env: Where the frames are drawn.
        folder: Where they go.
        count: How many frames; with `show`, how many for each kind.
        show: Kinds. Each frame then shows one, and its caption names it.
        captions: False gives random views, never chosen by what they show, and no metadata.
        seed: Chooses the houses; see `world_seeds`.

    Attributes:
        total: How many frames `write` makes.
    """

    def __init__(
        self,
        env: ToyhouseEnv,
        folder: Path,
        count: int,
        show: Iterable[str] = (),
        captions: bool = True,
        seed: int = 0,
    ) -> None:
        kinds = (*env.setting.toys, *FURNITURE)
        self.show = list(dict.fromkeys(resolve(kind, kinds, "kind") for kind in show))
        self.env, self.folder, self.count, self.captions = env, folder, count, captions
        self.total = count * max(len(self.show), 1)
        if not 1 <= self.total <= MAX_FRAMES:
            raise ValueError(f"Ask for 1 to {MAX_FRAMES:,} frames in all, not {self.total:,}.")
        if self.show and not captions:
            raise ValueError(
                "Frames without captions are never chosen by what they show. "
                "Either name kinds to show, or leave out the captions."
            )
        stream = "held_out" if self.show else "captions" if captions else "frames"
        seeds = world_seeds("train", stream, seed)
        # The recipes count up from the start, and their own frames would flatter their models.
        self.seeds = seeds[len(seeds) // 2 :]
        check_folder(folder)
        if folder.exists() and any(folder.iterdir()):
            raise ValueError(
                f"Will not write in {folder}, which is not empty. Choose a new folder."
            )

    def write(self, on_frame: Callable[[], None] | None = None) -> None:
        """Writes the frames, and the metadata last. If it fails, it removes what it wrote."""
        self.folder.mkdir(parents=True, exist_ok=True)
        written: list[str] = []

        def rows() -> Iterator[dict[str, str]]:
            for name, frame in self._named_frames():
                if (path := self.folder / name).exists():
                    raise ValueError(f"Something else has written {path}. Choose a new folder.")
                # Noted first, since Ctrl-C can come just after the file is made.
                written.append(name)
                Image.fromarray(frame.image).save(path)
                if on_frame is not None:
                    on_frame()
                yield {"file_name": name, "text": frame.caption}

        try:
            if self.captions:
                write_table(self.folder / METADATA, rows())
            else:
                for _ in rows():
                    pass
        except BaseException:
            for name in written:
                (self.folder / name).unlink(missing_ok=True)
            raise

    def _named_frames(self) -> Iterator[tuple[str, Frame]]:
        if self.show:
            sources = {f"{kind}_": lesson_frames(self.env, kind, self.seeds) for kind in self.show}
        else:
            draw = captioned_frames if self.captions else unlabeled_frames
            sources = {"": draw(self.env, self.seeds)}
        for prefix, frames in sources.items():
            for index, frame in enumerate(islice(frames, self.count)):
                yield f"{prefix}{index:06}.png", frame


def lesson_frames(env: ToyhouseEnv, kind: str, seeds: range) -> Iterator[Frame]:
    """Is `frames_showing`, but gives up on a toy that never shows well."""
    for start in range(0, len(seeds), _PATIENCE):
        found = False
        for frame in frames_showing(env, kind, seeds[start : start + _PATIENCE]):
            found = True
            yield frame
        if not found:
            break
    raise ValueError(
        f"No view in {_PATIENCE} houses showed {POINTED_OUT} pixels of {kind!r} and no other "
        "unfamiliar toy. Make its parts larger, or use fewer objects."
    )
