"""Draws every Toyhouse toy and some first-person frames, with the agent's own pixels enlarged.

Run `python docs/images/contact_sheet.py sheet.png`. Add `--objects my_toys.json` to see your own.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from keras_intraspeech.worlds.toyhouse import COLORS, FURNITURE, KINDS, ROOM_NAMES
from keras_intraspeech.worlds.toyhouse.houses import Needs, draw_house
from keras_intraspeech.worlds.toyhouse.objects import AVATAR, TOY_SIZE, catalogue
from keras_intraspeech.worlds.toyhouse.renderer import Renderer
from keras_intraspeech.worlds.toyhouse.scene import House, Pose, Room, Thing

ZOOM = 3
LABEL_HEIGHT = 22
GAP = 4


def portrait(renderer: Renderer, kind: str, number: int) -> np.ndarray:
    """Returns three sides of a toy, each cut from a 96x72 frame taken 1.8 metres away."""
    room = Room(ROOM_NAMES[number % len(ROOM_NAMES)], -4, -4, 4, 8, (200, 200, 190), 0)
    sides = []
    for turn, heading in enumerate((205, 110, 30)):
        color = COLORS[(number + 3 * turn) % len(COLORS)]
        toy = Thing(0, kind, color, 0, 0, 1.8, heading, (TOY_SIZE,) * 3)
        sides.append(renderer.draw(House([room], [], [toy], Pose(0, 0, 0))).image[25:57, 32:64])
    return np.hstack(sides)


def frame(renderer: Renderer, seed: int) -> tuple[str, np.ndarray]:
    """Returns a label and the opening view of a generated house."""
    rooms = 1 + seed % 3
    house = draw_house(np.random.default_rng(seed), rooms, KINDS, Needs())
    label = "1 room" if rooms == 1 else f"{rooms} rooms"
    if seed % 4 == 3:
        toy = next(thing for thing in house.things if thing.kind in KINDS)
        house.held = toy.id
        label += f", holding the {toy.color} {toy.kind}"
    return label, renderer.draw(house).image


def grid(tiles: list[tuple[str, np.ndarray]], columns: int = 4) -> np.ndarray:
    """Lays out equally sized images, each above its label."""
    height, width = (ZOOM * side for side in tiles[0][1].shape[:2])
    rows = -(-len(tiles) // columns)
    size = (columns * (width + GAP) + GAP, rows * (height + LABEL_HEIGHT) + GAP)
    sheet = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(sheet)
    for number, (label, pixels) in enumerate(tiles):
        x = GAP + number % columns * (width + GAP)
        y = GAP + number // columns * (height + LABEL_HEIGHT)
        sheet.paste(Image.fromarray(pixels.repeat(ZOOM, 0).repeat(ZOOM, 1)), (x, y))
        pen.text((x + 2, y + height + 1), label, "black", font_size=14)
    return np.asarray(sheet)


def main() -> None:
    """Writes the sheet."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, nargs="?", default=Path("toyhouse.png"))
    parser.add_argument("--objects", help="a JSON file of more toys")
    args = parser.parse_args()
    try:
        specs = catalogue(args.objects)
    except (ValueError, FileNotFoundError) as error:
        parser.error(str(error))

    renderer = Renderer(specs)
    kinds = [kind for kind in specs if kind not in (*FURNITURE, AVATAR)]
    toys = grid([(kind, portrait(renderer, kind, n)) for n, kind in enumerate(kinds)])
    frames = grid([frame(renderer, seed) for seed in range(12)])
    args.out.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.vstack([toys, frames])).save(args.out, optimize=True)
    print(f"Wrote {args.out}")


if __name__ == "__main__":
    main()
