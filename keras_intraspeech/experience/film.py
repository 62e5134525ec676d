"""An agent's episodes, filmed as a GIF for people to watch."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from keras_intraspeech.experience.play import check_moves, play_alone, until_it_ends
from keras_intraspeech.worlds.toyhouse import MOVES, ToyhouseEnv

Color = tuple[int, int, int]
Box = tuple[int, int, int, int]

SIZE = (856, 468)
VIEW_SIZE = (448, 336)
MAP_SIZE = 144

PAPER, CARD = (20, 24, 32), (40, 48, 64)
TEXT, QUIET = (244, 244, 244), (156, 168, 188)
_NAMED = ((255, 204, 72), (72, 224, 255))
"""The first and the second thing named, in the text and on the view."""
WON, LOST = (24, 128, 72), (176, 48, 48)
_VERDICTS = {None: (CARD, ""), True: (WON, "Success: "), False: (LOST, "Failed: ")}

_LEFT, _COLUMN, _RIGHT = 20, 488, 836
_TOP, _BOTTOM = 92, 428
_FAINTEST_MATCH = 0.04

MAX_BYTES = 2_000_000
_MOST_SHOTS = 40
_STEP_MS, _OPENING_MS, _NAMING_MS, _VERDICT_MS = 500, 1400, 1400, 2400
_PREPOSITIONS = {"put_near": "near", "take_to_room": "in"}


class Shot(NamedTuple):
    """One step of an episode.

    Attributes:
        view, frame, plan: The large view, the frame that the agent is given, and the map.
        thought: Its inner speech.
        deed: What it does, or how the episode ended.
        success: None until the episode has ended.
        match_map: `[2, rows, columns]`, from 0 to 1, if the agent has one.
    """

    view: np.ndarray
    frame: np.ndarray
    plan: np.ndarray
    thought: str
    deed: str
    success: bool | None = None
    match_map: np.ndarray | None = None


@dataclass(frozen=True)
class Take:
    """One filmed episode: a shot for each step, and one more of how it ended.

    `names` are the target, and the destination if there is one.
    """

    seed: int
    instruction: str
    names: tuple[str, ...]
    shots: list[Shot]
    success: bool


def draw_still(shot: Shot, instruction: str, names: Sequence[str], note: str) -> Image.Image:
    """Lays out a shot under its instruction, with `names` picked out and a `note` at the foot."""
    still = Image.new("RGB", SIZE, PAPER)
    draw = ImageDraw.Draw(still)
    _label(draw, _LEFT, 16, "INSTRUCTION")
    _write(draw, (_LEFT, 36, _RIGHT, 80), instruction, 34, names)
    view = Image.fromarray(shot.view)
    if shot.match_map is not None:
        _mark_matches(view, shot.match_map)
    still.paste(view, (_LEFT, _TOP))

    height, width = shot.frame.shape[:2]
    seen = Image.fromarray(shot.frame).resize((192, MAP_SIZE), Image.Resampling.NEAREST)
    still.paste(seen, (_COLUMN, _TOP))
    still.paste(Image.fromarray(shot.plan), (_RIGHT - MAP_SIZE, _TOP))
    _label(draw, _COLUMN, _TOP + MAP_SIZE + 6, f"All that it sees: {width} x {height}")
    _label(draw, _RIGHT - MAP_SIZE, _TOP + MAP_SIZE + 6, "From above")

    draw.rounded_rectangle((_COLUMN, 270, _RIGHT - 1, 375), 10, CARD)
    _label(draw, _COLUMN + 14, 279, "INNER SPEECH" if shot.thought else "It has no inner speech.")
    _write(draw, (_COLUMN + 14, 302, _RIGHT - 14, 370), shot.thought, 23, names)

    fill, verdict = _VERDICTS[shot.success]
    draw.rounded_rectangle((_COLUMN, 386, _RIGHT - 1, _BOTTOM - 1), 10, fill)
    _write(draw, (_COLUMN + 14, 394, _RIGHT - 14, 422), verdict + shot.deed, 21)
    _write(draw, (_LEFT, 438, _RIGHT, 460), note, 15, color=QUIET)
    return still


def _ink_colors() -> list[Color]:
    """Returns the colours of the panels and of the letters' edges, which a palette should keep."""
    pairs = [(ground, ink) for ground in (PAPER, CARD) for ink in (TEXT, QUIET, *_NAMED)]
    pairs += [(WON, TEXT), (LOST, TEXT)]
    blends = np.concatenate([np.linspace(*pair, 6) for pair in pairs]).round().astype(int)
    return list(dict.fromkeys(map(tuple, blends.tolist())))


def _mark_matches(view: Image.Image, match_map: np.ndarray) -> None:
    """Outlines a square on each patch, its area the match. A tint would hide the toy's colour."""
    draw, patch = ImageDraw.Draw(view), np.divide(view.size, match_map.shape[:0:-1])
    legend = "MATCH MAP: where it sees what is named"
    draw.rectangle((0, 0, font(14).getlength(legend) + 14, 22), PAPER)
    _label(draw, 0, 1, legend)
    for matches, color in zip(match_map, _NAMED, strict=False):
        for row, column in np.argwhere(matches >= _FAINTEST_MATCH):
            middle = patch * (column + 0.5, row + 0.5)
            half = patch * matches[row, column] ** 0.5 / 2
            for margin, ink, width in ((1, PAPER, 5), (0, color, 3)):
                corners = np.round([middle - half - margin, middle + half - 1 + margin])
                draw.rectangle(corners.ravel().tolist(), outline=ink, width=width)


@cache
def font(size: int) -> Any:
    """Returns the typeface of every film. Pillow's own has no accented letters."""
    file = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(file), 0.92 * size)


def _label(draw: ImageDraw.ImageDraw, x: int, y: int, text: str) -> None:
    draw.text((x, y), text, QUIET, font(14))


def _write(
    draw: ImageDraw.ImageDraw,
    box: Box,
    text: str,
    size: int,
    names: Sequence[str] = (),
    color: Color = TEXT,
) -> None:
    """Wraps text to a box, in smaller letters if need be, and leaves out what still overflows."""
    left, top, right, bottom = box
    words = text.split()
    while True:
        face, x, y, places = font(size), 0.0, 0, []
        for each in words:
            length = face.getlength(each)
            if x and x + length > right - left:
                x, y = 0.0, y + round(1.25 * size)
            if x + length <= right - left and y + 1.2 * size <= bottom - top:
                places.append((left + round(x), top + y, each))
            x += length + 0.28 * size
        if len(places) == len(words) or size <= 12:
            break
        size -= 1
    inks = dict(zip(names, _NAMED, strict=False))
    for x, y, each in places:
        draw.text((x, y), each, inks.get(each.strip(".,?!").lower(), color), face)


def shoot(
    env: ToyhouseEnv,
    observation: Mapping[str, Any],
    action: Mapping[str, Any],
    deed: str,
    success: bool | None = None,
) -> Shot:
    """Returns the house as it is now. `action` is what `act` gave with `details=True`."""
    view = _smoothed(env.view(2 * VIEW_SIZE[0], 2 * VIEW_SIZE[1]))
    plan = _smoothed(env.top_down(2 * MAP_SIZE))
    thought, found = action["inner_speech"], action["match_map"]
    thought += f" · next: {action['step']}" if action.get("step") else ""
    return Shot(view, observation["image"], plan, thought, deed, success, found)


def film_episode(agent: Any, env: ToyhouseEnv, seed: int, options: Mapping[str, Any]) -> Take:
    """Lets a `kis.Agent` play one episode. It is shown the observations and nothing else."""
    check_moves(agent, env)
    observation, _ = env.reset(seed=seed, options=dict(options))
    state, shots = agent.initial_state(1), list[Shot]()

    def choose(seen: Mapping[str, Any]) -> dict[str, Any]:
        nonlocal state
        (action,), state = agent.act([seen], state, details=True)
        shots.append(shoot(env, seen, action, f"step {len(shots) + 1}: {deed_of(action)}"))
        return action

    end = play_alone(until_it_ends(env, observation), choose)
    choose(end.observation)
    deed = "ran out of time" if end.truncated else _ending(end.info, end.action["text"])
    shots[-1] = shots[-1]._replace(deed=deed, success=end.info["success"])
    return Take(seed, observation["text"], env.task.arguments, shots, end.info["success"])


def deed_of(action: Mapping[str, Any]) -> str:
    """Words an action."""
    return f'says "{action["text"]}"' if action["text"] else MOVES[action["move"]].replace("_", " ")


def as_gif(stills: Sequence[Image.Image], durations: list[int]) -> bytes:
    """Returns a looping GIF, which shows each still for so many milliseconds."""
    file = io.BytesIO()
    stills[0].save(file, "GIF", save_all=True, append_images=stills[1:], duration=durations, loop=0)
    return file.getvalue()


def evenly(items: Sequence[Any], most: int) -> list[Any]:
    """Returns at most so many items, evenly spaced from the first to the last."""
    return [items[i] for i in np.unique(np.linspace(0, len(items) - 1, most).round().astype(int))]


def make_gif(takes: Sequence[tuple[Take, str]], max_bytes: int = MAX_BYTES) -> bytes:
    """Returns a looping GIF. Steps of long episodes are skipped until it is under `max_bytes`.

    Args:
        takes: Each episode, and a line to print beneath it.
        max_bytes: The size to stay under.
    """
    most = min(_MOST_SHOTS, max(len(take.shots) for take, _ in takes))
    while most >= 2:
        stills, durations = [], []
        for take, note in takes:
            shots = evenly(take.shots, most)
            stills += _with_one_palette(
                [draw_still(shot, take.instruction, take.names, note) for shot in shots], shots
            )
            durations += _durations(shots, take.names[0])
        if len(gif := as_gif(stills, durations)) < max_bytes:
            return gif
        most = min(most - 1, max(2, int(most * max_bytes / len(gif))))
    raise ValueError(f"{len(takes)} episodes do not fit in a GIF of {max_bytes:,} bytes.")


def _ending(info: Mapping[str, Any], said: str) -> str:
    toy, place = info["chosen"], info["chosen_destination"]
    if toy is None:
        return f'answered "{said}"' if said else "broke a rule of the task"
    if info["task"] == "go":
        return f"went to the {toy}"
    if info["held"] is not None:
        return f"lifted the {toy}"
    if place == "person":
        return f"handed over the {toy}"
    if place is None:
        return f"put the {toy} down"
    return f"put the {toy} {_PREPOSITIONS.get(info['task'], 'on')} the {place}"


def _smoothed(double_size: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(double_size).reduce(2))


def _durations(shots: Sequence[Shot], target: str) -> list[int]:
    durations = [_STEP_MS] * len(shots)
    naming = [index for index, shot in enumerate(shots) if target in shot.thought.split()]
    if naming:
        durations[naming[0]] = _NAMING_MS
    durations[0], durations[-1] = _OPENING_MS, _VERDICT_MS
    return durations


def _with_one_palette(stills: Sequence[Image.Image], shots: Sequence[Shot]) -> list[Image.Image]:
    """A palette for each still would flicker, and dithering would double the size."""
    inks = _ink_colors()
    samples = [p[::3, ::3].reshape(-1, 1, 3) for shot in shots for p in (shot.view, shot.plan)]
    scenery = Image.fromarray(np.concatenate(samples))
    # One entry stays free, for the pixels that a still leaves unchanged.
    found = scenery.quantize(255 - len(inks), Image.Quantize.MAXCOVERAGE, kmeans=200).getpalette()
    palette = Image.new("P", (1, 1))
    palette.putpalette([*np.ravel(inks).tolist(), *(found or [])])
    return [still.quantize(palette=palette, dither=Image.Dither.NONE) for still in stills]
