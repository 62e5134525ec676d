"""Draws a sheet like the paper's Figure 3: `python examples/redraw.py OUT.png`.

Each row is the first view of a test house, seeds 0 to 7: the frame, its reconstruction, the
captioner's caption of it, and four images drawn from that caption alone.
"""

import sys
import textwrap

import gymnasium
import numpy as np
from PIL import Image, ImageDraw, ImageFont

import keras_intraspeech as kis
import keras_intraspeech.worlds
from keras_intraspeech.data.sheets import contact_sheet

ROWS, SAMPLES, TOP = 8, 4, 28

env = gymnasium.make("intraspeech/Toyhouse-v0")
frames = np.stack([env.reset(seed=s, options={"task": "free"})[0]["image"] for s in range(ROWS)])
captions = kis.Captioner.from_preset("captioner_toyhouse").generate(frames)
vqvae = kis.VQVAE.from_preset("vqvae_toyhouse")
painter = kis.ImageTransformer.from_preset("image_transformer_toyhouse")
columns = [frames, vqvae.decode(vqvae.encode(frames)), np.full_like(frames, 255)]
columns += [painter.generate(captions, seed=seed) for seed in range(SAMPLES)]

grid = contact_sheet(np.stack(columns, axis=1).reshape(-1, *frames.shape[1:]), len(columns), 2)
sheet = Image.new("RGB", (grid.width, grid.height + TOP), "white")
sheet.paste(grid, (0, TOP))
draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(17)
width, height = grid.width / len(columns), grid.height / ROWS
for column, title in enumerate(["Frame", "Reconstruction", "Caption", "Drawn from the caption"]):
    draw.text((column * width + 8, 4), title, "black", font)
for row, caption in enumerate(captions):
    place = 2 * width + 8, TOP + (row + 0.5) * height
    draw.text(place, textwrap.fill(caption, 20), "black", font, anchor="lm")
sheet.save(sys.argv[1])
