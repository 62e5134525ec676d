"""An agent's episodes, filmed as a GIF for people to watch."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from keras_intraspeech.experience.stills import MAP_SIZE, VIEW_SIZE, Shot, draw_still, ink_colors
from keras_intraspeech.worlds.toyhouse import MOVES, ToyhouseEnv

MAX_BYTES = 2_000_000
_MOST_SHOTS = 40
_STEP_MS, _OPENING_MS, _NAMING_MS, _VERDICT_MS = 500, 1400, 1400, 2400
_PREPOSITIONS = {"put_near": "near", "take_to_room": "in"}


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
    return Shot(view, observation["image"], plan, thought, deed, success, found)


def film_episode(agent: Any, env: ToyhouseEnv, seed: int, options: Mapping[str, Any]) -> Take:
    """Lets a `kis.Agent` play one episode. It is shown the observations and nothing else."""
    observation, info = env.reset(seed=seed, options=dict(options))
    state, shots = agent.initial_state(1), list[Shot]()

    terminated = truncated = False
    while not (terminated or truncated):
        (action,), state = agent.act([observation], state, details=True)
        move = MOVES[action["move"]].replace("_", " ")
        deed = f'says "{action["text"]}"' if action["text"] else move
        shots.append(shoot(env, observation, action, f"step {len(shots) + 1}: {deed}"))
        observation, _, terminated, truncated, info = env.step(action)

    (last,), _ = agent.act([observation], state, details=True)
    ending = "ran out of time" if truncated else _ending(info, action["text"])
    shots.append(shoot(env, observation, last, ending, info["success"]))
    return Take(seed, observation["text"], env.task.arguments, shots, info["success"])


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
            kept = np.unique(np.linspace(0, len(take.shots) - 1, most).round().astype(int))
            shots = [take.shots[index] for index in kept]
            stills += _with_one_palette(
                [draw_still(shot, take.instruction, take.names, note) for shot in shots], shots
            )
            durations += _durations(shots, take.names[0])
        file = io.BytesIO()
        stills[0].save(
            file, "GIF", save_all=True, append_images=stills[1:], duration=durations, loop=0
        )
        if file.tell() < max_bytes:
            return file.getvalue()
        most = min(most - 1, max(2, int(most * max_bytes / file.tell())))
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
    inks = ink_colors()
    samples = [p[::3, ::3].reshape(-1, 1, 3) for shot in shots for p in (shot.view, shot.plan)]
    scenery = Image.fromarray(np.concatenate(samples))
    # One entry stays free, for the pixels that a still leaves unchanged.
    found = scenery.quantize(255 - len(inks), Image.Quantize.MAXCOVERAGE, kmeans=200).getpalette()
    palette = Image.new("P", (1, 1))
    palette.putpalette([*np.ravel(inks).tolist(), *(found or [])])
    return [still.quantize(palette=palette, dither=Image.Dither.NONE) for still in stills]
