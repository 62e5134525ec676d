"""A run of a program as a GIF: the world beside the text, with the current line marked."""

import numpy as np
from PIL import Image, ImageDraw

from keras_intraspeech.experience import film
from keras_intraspeech.experience.film import CARD, LOST, PAPER, QUIET, TEXT, WON, font
from keras_intraspeech.programs import Program
from keras_intraspeech.programs.interpreter import ProgramRun, Snapshot

MOST_FRAMES = 160
_SIZE, _LEFT, _MARGIN = (900, 500), 432, 20
_ROWS, _ROW, _INDENT = 16, 26, 22
_MARK = (96, 78, 20)
_STEP_MS, _LINE_MS, _VERDICT_MS = 250, 800, 3000


def program_gif(program: Program, run: ProgramRun) -> bytes:
    """Returns a looping GIF of a parsed program's filmed run. A long one skips frames evenly."""
    frames = film.evenly(run.frames, MOST_FRAMES)
    stills = [program_still(program, run, frame) for frame in frames]
    # A palette for each still would flicker.
    samples = [*stills[:: 1 + len(stills) // 12], stills[-1]]
    sheet = np.concatenate([np.asarray(still)[::3, ::3] for still in samples])
    palette = Image.fromarray(sheet).quantize(255, Image.Quantize.MAXCOVERAGE)
    stills = [still.quantize(palette=palette, dither=Image.Dither.NONE) for still in stills]
    changes = np.diff([frame.step for frame in frames], prepend=-1)
    durations = [_LINE_MS if change else _STEP_MS for change in changes[:-1]] + [_VERDICT_MS]
    return film.as_gif(stills, durations)


def program_still(program: Program, run: ProgramRun, frame: Snapshot) -> Image.Image:
    """Draws one of a run's frames."""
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
