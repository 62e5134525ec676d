"""Toyhouse turned into frames, with and without captions, in memory or in a folder.

Each function yields without end; take what you need with `itertools.islice` or `stack`.
"""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from keras_intraspeech.checks import resolve
from keras_intraspeech.data.caption_files.writing import write_table
from keras_intraspeech.data.sheets import is_own_picture, stamped
from keras_intraspeech.experience.seeds import world_seeds
from keras_intraspeech.files import check_folder, check_output, locked, writing
from keras_intraspeech.worlds.toyhouse import FURNITURE, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.captions import describe
from keras_intraspeech.worlds.toyhouse.objects import dump_objects
from keras_intraspeech.worlds.toyhouse.scene import Pose, Thing
from keras_intraspeech.worlds.toyhouse.world import World

VIEWS_PER_HOUSE = 4
POINTED_OUT = 50
"""Pixels that a toy must show to be the subject of a caption that teaches its name."""
_CLOSE = 1.1, 1.5  # Metres. From any nearer, the frame cuts off a toy on the floor.
_ASIDE = 15.0  # Degrees.
_CLOSE_PIXELS = 120
_PATIENCE = 100
"""Houses in a row that may give no usable view, before the search is given up."""
METADATA = "metadata.jsonl"
DEFINITIONS = ".objects.json"
"""Beside a lesson's frames, its own toys. The name is hidden, lest it be taken for captions."""
MAX_FRAMES = 1_000_000


class Frame(NamedTuple):
    """A picture, the ground truth that scores captions of it, and its caption if it has one."""

    image: np.ndarray
    objects: list[dict[str, Any]]
    caption: str = ""


def unlabeled_frames(env: ToyhouseEnv, seeds: Iterable[int]) -> Iterator[Frame]:
    """Yields random views of random houses. None is chosen or dropped for what it shows."""
    for seed in seeds:
        env.reset(seed=seed, options={"task": "free"})
        for _ in range(VIEWS_PER_HOUSE):
            observation, info = env.wander()
            yield Frame(observation["image"], info["objects"])


def captioned_frames(env: ToyhouseEnv, seeds: range) -> Iterator[Frame]:
    """Yields captioned views that show no pixel of a held-out or extra kind."""
    rng = np.random.default_rng(seeds.start)
    unfamiliar = {*env.setting.held_out, *env.setting.extra}
    for frame in unlabeled_frames(env, seeds):
        if not shows(frame, unfamiliar):
            yield frame._replace(caption=env.caption(rng))


def frames_showing(env: ToyhouseEnv, kind: str, seeds: range) -> Iterator[Frame]:
    """Yields one view a house of `kind`, whose caption names it.

    No other held-out or extra kind shows, so the frame counts towards one word's budget only.
    """
    rng = np.random.default_rng([seeds.start, *kind.encode()])
    others = {*env.setting.held_out, *env.setting.extra} - {kind}
    for seed in seeds:
        env.reset(seed=seed, options={"task": "free", "present": [kind]})
        for _ in range(50):
            observation, info = env.wander()
            frame = Frame(observation["image"], info["objects"])
            if shows(frame, {kind}, POINTED_OUT) and not shows(frame, others):
                yield frame._replace(caption=env.caption(rng, mention=kind))
                break


def lesson_frames(env: ToyhouseEnv, kind: str, seeds: range) -> Iterator[Frame]:
    """Yields what `frames_showing` does, but gives up on a toy that never shows well."""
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


def close_ups(env: ToyhouseEnv, seeds: range) -> Iterator[Frame]:
    """Yields a view from near each known toy, with a caption that names its kind.

    No pixel of a held-out or extra kind shows.
    """
    rng = np.random.default_rng([seeds.start, 1])
    known = env.setting.known
    for seed in seeds:
        env.reset(seed=seed, options={"task": "free"})
        for toy in (toy for toy in env.world.toys if toy.kind in known):
            if (world := _facing(env.world, toy, rng)) is None:
                continue
            shown = {other.kind for other in world.toys if world.pixels(other)}
            if world.pixels(toy) >= _CLOSE_PIXELS and shown <= set(known):
                objects = [{"kind": t.kind, "pixels": world.pixels(t)} for t in world.toys]
                yield Frame(world.view.image, objects, describe(world, rng, known, toy.kind))


def _facing(world: World, toy: Thing, rng: np.random.Generator) -> World | None:
    for _ in range(50):
        world.jump(rng, None)
        (distance, bearing), pose = world.locate(toy.x, toy.z), world.house.pose
        if _CLOSE[0] <= distance <= _CLOSE[1]:
            heading = pose.heading + bearing + rng.uniform(-_ASIDE, _ASIDE)
            return world.seen_from(Pose(pose.x, pose.z, heading % 360))
    return None


def stack(frames: Iterable[Frame], count: int) -> tuple[np.ndarray, list[str]]:
    """Returns the first `count` frames' images as one array, and their captions."""
    images, captions = np.empty((0, 0, 0, 3), np.uint8), []
    for index, frame in enumerate(islice(frames, count)):
        if index == 0:
            images = np.empty((count, *frame.image.shape), np.uint8)
        images[index] = frame.image
        captions.append(frame.caption)
    return images[: len(captions)], captions


def shows(frame: Frame, kinds: Collection[str], pixels: int = 1) -> bool:
    """Says whether a thing of one of those kinds shows so many pixels."""
    return any(thing["kind"] in kinds and thing["pixels"] >= pixels for thing in frame.objects)


class FrameFolder:
    """Frames of training houses, to be written to a folder.

    The arguments are checked here, so that `write` does not start on a job that it must refuse.

    Args:
        env: Where the frames are drawn.
        folder: Where they go: a new folder, an empty one, or one that holds only earlier frames
            of the same kind and their captions, unchanged. Those are replaced.
        count: How many frames; with `show`, how many for each kind.
        show: Kinds. Each frame then shows one, and its caption names it.
        captions: False gives random views, never chosen by what they show, and no metadata.
        seed: Chooses the houses; see `world_seeds`.
        overwrite: Write among other files too, and replace any whose name is needed.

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
        overwrite: bool = False,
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
        what = "is not empty, and holds files that `render` did not write or that were changed"
        check_output(folder, _is_rendered, overwrite, (), what, "Choose a new folder")
        what = "holds frames of another kind: of other toys, or with or without captions"
        check_output(folder, self._holds_the_same_kind, overwrite, (), what, "Choose a new folder")

    def _holds_the_same_kind(self, folder: Path) -> bool:
        frames = [path for path in folder.glob("*.png") if path.stat().st_size]
        shown = {path.stem.rpartition("_")[0] for path in frames}
        is_bare = any(is_own_picture(path, "render", "") for path in frames[:1])
        return not frames or (shown <= set(self.show or [""]) and is_bare != self.captions)

    def write(self, on_frame: Callable[[], None] | None = None) -> None:
        """Writes the frames, and the metadata last. If it fails, it removes what it wrote."""
        frames, written = self._named_frames(), dict[str, str]()
        with locked(self.folder):
            with writing(self.folder):
                self.folder.mkdir(parents=True, exist_ok=True)
                for name in (METADATA, DEFINITIONS):
                    (self.folder / name).unlink(missing_ok=True)
                for path in filter(_is_frame, list(self.folder.iterdir())):
                    path.unlink()
            try:
                for name, frame in frames:
                    # Noted first, since Ctrl-C can come just after the file is made.
                    written[name] = frame.caption
                    content = stamped(Image.fromarray(frame.image), "PNG", "render", frame.caption)
                    with writing(path := self.folder / name):
                        path.unlink(missing_ok=True)  # It may be a link to a file elsewhere.
                        path.write_bytes(content)
                    if on_frame is not None:
                        on_frame()
                setting = self.env.setting
                if toys := [setting.specs[kind] for kind in self.show if kind in setting.extra]:
                    written[DEFINITIONS] = ""
                    with writing(path := self.folder / DEFINITIONS):
                        path.write_text(json.dumps(dump_objects(toys)))
                if self.captions:
                    rows = (
                        {"file_name": name, "text": text} for name, text in written.items() if text
                    )
                    write_table(self.folder / METADATA, rows)
            except BaseException:
                for name in written:
                    (self.folder / name).unlink(missing_ok=True)
                raise

    def _named_frames(self) -> Iterator[tuple[str, Frame]]:
        """Draws a frame of each kind at once, so that a toy that never shows costs no old frame."""
        if self.show:
            sources = {f"{kind}_": lesson_frames(self.env, kind, self.seeds) for kind in self.show}
        else:
            draw = captioned_frames if self.captions else unlabeled_frames
            sources = {"": draw(self.env, self.seeds)}
        begun = {prefix: chain([next(frames)], frames) for prefix, frames in sources.items()}
        return (
            (f"{prefix}{index:06}.png", frame)
            for prefix, frames in begun.items()
            for index, frame in enumerate(islice(frames, self.count))
        )


def _is_rendered(folder: Path) -> bool:
    """Says whether a folder holds only what `FrameFolder` wrote, whether or not it finished."""
    # File browsers leave hidden files of their own, which are never touched.
    files = [path for path in folder.iterdir() if not path.name.startswith(".")]
    if (metadata := folder / METADATA) not in files:
        return all(map(_is_frame, files))
    try:
        with metadata.open("rb") as lines:
            rows = [(row.pop("file_name"), row.pop("text"), row) for row in map(json.loads, lines)]
        return sorted(files) == sorted([metadata, *(folder / row[0] for row in rows)]) and all(
            is_own_picture(folder / name, "render", text) and not more for name, text, more in rows
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return False


def _is_frame(path: Path) -> bool:
    """Says whether `FrameFolder` wrote a file. A kill can leave its last one empty."""
    is_named = path.match(f"*{'[0-9]' * 6}.png") and path.is_file()
    return is_named and (not path.stat().st_size or is_own_picture(path, "render"))
