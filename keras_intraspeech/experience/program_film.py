"""A run of a program as a GIF: the world beside the text, with the current line marked."""

import io

import numpy as np
from PIL import Image, ImageDraw

from keras_intraspeech.experience.film import CARD, LOST, PAPER, QUIET, TEXT, WON, font
from keras_intraspeech.experience.program_runs import Frame, ProgramRun
from keras_intraspeech.programs import Program

MOST_FRAMES = 160
_SIZE, _LEFT, _MARGIN = (900, 500), 432, 20
_ROWS, _ROW, _INDENT = 16, 26, 22
_MARK = (96, 78, 20)
_STEP_MS, _LINE_MS, _VERDICT_MS = 250, 800, 3000


def program_gif(program: Program, run: ProgramRun) -> bytes:
    """Returns a looping GIF of a parsed program's filmed run. A long one skips frames evenly."""
    kept = np.unique(np.linspace(0, len(run.frames) - 1, MOST_FRAMES).round().astype(int))
    frames = [run.frames[index] for index in kept]
    stills = [_still(program, run, frame) for frame in frames]
    # A palette for each still would flicker.
    sheet = np.concatenate(
        [np.asarray(still)[::3, ::3] for still in stills[:: 1 + len(kept) // 12]]
    )
    sheet = np.concatenate([sheet, np.asarray(stills[-1])[::3, ::3]])
    palette = Image.fromarray(sheet).quantize(255, Image.Quantize.MAXCOVERAGE)
    first, *rest = (still.quantize(palette=palette, dither=Image.Dither.NONE) for still in stills)
    changes = np.diff([frame.step for frame in frames], prepend=-1)
    durations = [_LINE_MS if change else _STEP_MS for change in changes[:-1]] + [_VERDICT_MS]
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return file.getvalue()


def _still(program: Program, run: ProgramRun, frame: Frame) -> Image.Image:
    still, trace = Image.new("RGB", _SIZE, PAPER), run.execution.trace
    draw, foot = ImageDraw.Draw(still), _SIZE[1] - 48
    still.paste(Image.fromarray(frame.picture), (_MARGIN, (foot - len(frame.picture)) // 2))
    is_over, lines = frame.step >= len(trace), program.lines()
    current = trace[min(frame.step, len(trace) - 1)].node
    # By identity, since two lines may read alike. Each shows its latest outcome.
    outcomes = {id(step.node): index for index, step in enumerate(trace[: frame.step])}
    row = next(index for index, (_, node) in enumerate(lines) if node is current)
    first = max(0, min(row - _ROWS // 2, len(lines) - _ROWS))
    for index, (depth, node) in enumerate(lines[first : first + _ROWS]):
        top, right = _MARGIN + index * _ROW, _SIZE[0] - _MARGIN
        if node is current and not (is_over and run.execution.status == "ended"):
            draw.rounded_rectangle((_LEFT - 6, top - 2, right + 6, top + _ROW - 3), 5, _MARK)
        draw.text((_LEFT + 24, top + 3), str(node.line), QUIET, font(14), "ra")
        draw.text((_LEFT + 38 + min(depth, 6) * _INDENT, top), str(node), TEXT, font(18))
        if id(node) in outcomes and (is_over or node is not current):
            word = run.outcome(outcomes[id(node)]).split(":")[0]
            draw.text((right, top + 3), word, QUIET, font(14), "ra")
    fill = (WON if run.success else LOST) if is_over else CARD
    draw.rounded_rectangle((_MARGIN, foot, _SIZE[0] - _MARGIN, foot + 36), 8, fill)
    doing = run.verdict if is_over else f"Line {current.line}: {current}"
    draw.text((_MARGIN + 12, foot + 7), doing, TEXT, font(18))
    return still
