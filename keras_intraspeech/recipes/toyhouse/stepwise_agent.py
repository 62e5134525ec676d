"""What a stepwise agent is told about Toyhouse, and the orders that it learns to restate."""

import csv
import os
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from keras_intraspeech.data.hearing import pieces_of
from keras_intraspeech.models import Agent, Captioner
from keras_intraspeech.models.agent import monologue
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.training import RestatingTrainer
from keras_intraspeech.worlds.toyhouse import COLORS, FURNITURE, KINDS, MOVES, physics, scene
from keras_intraspeech.worlds.toyhouse.captions import DOORWAY
from keras_intraspeech.worlds.toyhouse.objects import AVATAR, ROOM_NAMES
from keras_intraspeech.worlds.toyhouse.orders import guide, steps
from keras_intraspeech.worlds.toyhouse.orders.wordings import (
    LANDMARKS,
    SYNONYMS,
    Order,
    random_orders,
)

STEP_WORDS = (*" ".join(steps.VERBS).split(), "not", monologue.THEN, monologue.IS)
WORDS = (*STEP_WORDS, *guide.ANSWERS, DOORWAY)
"""Those that its tokenizer needs beside the captions'."""
PEOPLE_FILE = "human-orders/orders.csv"
_KEPT_OUT = 5
"""One in so many of people's wordings is kept for scoring."""
_FOUND = steps.GO, steps.ANY, steps.ROOM
_USES: dict[str, Sequence[str]] = {DOORWAY: (), "floor": ()}
_USES[AVATAR] = *_FOUND, steps.HAND, steps.COUNT
_USES |= dict.fromkeys(FURNITURE, (*_FOUND, steps.PUT_ON, steps.COLOR, steps.COUNT))
_USES |= dict.fromkeys(ROOM_NAMES, (steps.GO, steps.ANY, steps.PUT_IN))
_SALIENCE = dict.fromkeys((*FURNITURE, AVATAR), 1.0) | {"floor": -20.0}
_MIDDLE_HEIGHT, _FURTHEST = 0.4, 3.2  # Metres, of a typical thing.


def peoples_wordings(scored: bool) -> dict[str, list[str]]:
    """Reads the wordings of each task that are for training, or those for scoring."""
    path = Path(os.environ.get("INTRASPEECH_DATA", "../shared/data")).expanduser() / PEOPLE_FILE
    if not path.is_file():
        raise ValueError(
            f"There is no {path}. Set INTRASPEECH_DATA to the folder that holds {PEOPLE_FILE}, "
            "or pass --set people=none to learn from model-written orders alone."
        )
    wordings: dict[str, list[str]] = {}
    table = csv.DictReader(path.read_text("utf-8-sig").splitlines(keepends=True))
    if not (rows := [row for row in table if row.get("task") and row.get("order")]):
        raise ValueError(f"{path} has no rows under the columns task and order, between commas.")
    for row in rows:
        # Wordings that differ only in capitals or marks go to the same side.
        plain = " ".join(filter(str.isalpha, pieces_of(row["order"])))
        if (zlib.crc32(plain.encode()) % _KEPT_OUT == 0) == scored:
            wordings.setdefault(row["task"], []).append(row["order"])
    return wordings


def new_agent(captioner: Captioner, written: dict[str, list[str]], dtype: str) -> Agent:
    """Returns an untrained one, which knows by heart the words that orders often use."""
    counts = Counter(
        word for order in islice(random_orders(0, written), 30_000) for word in _everyday(order)
    )
    special = monologue.AFTER, monologue.PARDON, *STEP_WORDS, *LANDMARKS, *COLORS
    common = [word for word, count in counts.most_common() if count > 2]
    landmarks, colors, salient, (negation, exit) = (
        captioner.preprocessor.text(words)[:, 0].tolist()
        for words in (LANDMARKS, COLORS, list(_SALIENCE), ("not", DOORWAY))
    )
    return Agent.from_captioner(
        captioner,
        num_moves=len(MOVES),
        sequence_length=8,
        words=list(dict.fromkeys([*common, *special])),
        synonyms=SYNONYMS,
        landmarks=landmarks,
        modifiers=colors,
        salience=list(zip(salient, _SALIENCE.values(), strict=True)),
        negation=negation,
        exit=exit,
        nameless=[steps.PUT_DOWN],
        uses=_USES,
        rest=physics.STOP,
        body=_body(captioner.backbone.trunk.grid[0]),
        memory_dim=192,
        dtype=dtype,
    )


def train_restater(job: Job, agent: Agent, written: dict[str, list[str]]) -> None:
    """Trains the restater in place. No order holds the name of any toy."""
    settings, trainer = job.settings, RestatingTrainer(agent, job.seed)

    def orders(_: int) -> dict[str, np.ndarray]:
        job.tell("Writing orders")
        return trainer.encode(islice(random_orders(job.seed + 1, written), settings.orders))

    job.fit("restating", trainer, orders, settings.restating_steps, 4e-3, 0.05, 1, batch_size=64)


def _everyday(order: Order) -> list[str]:
    words = (SYNONYMS.get(word, word) for word in pieces_of(order.text))
    return [word for word in words if not word.startswith("zq") and word not in KINDS]


def _body(rows: int) -> dict[str, object]:
    forward = dict(forward=physics.STRIDE, backward=-physics.STRIDE)
    right = dict(turn_right=physics.TURN, turn_left=-physics.TURN)
    right |= dict(nudge_right=physics.NUDGE, nudge_left=-physics.NUDGE)
    edge = np.tan(np.radians(scene.FIELD_OF_VIEW / 2)) * scene.FRAME_HEIGHT / scene.FRAME_WIDTH
    below = np.radians(scene.PITCH) + np.arctan(edge * ((2 * np.arange(rows) + 1) / rows - 1))
    ranges = (scene.EYE_HEIGHT - _MIDDLE_HEIGHT) / np.tan(np.maximum(below, 0.01))
    return dict(
        motions=[(forward.get(move, 0), right.get(move, 0)) for move in MOVES],
        ranges=np.minimum(ranges, _FURTHEST).round(2).tolist(),
        field_of_view=scene.FIELD_OF_VIEW,
    )
