"""The image transformer, over the codes of `vqvae_toyhouse`.

    intraspeech train image_transformer_toyhouse --out DIR

It takes two and a quarter hours on a fast core. The shipped run's scores are in its card.
"""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from keras_intraspeech.checks import choice, setting
from keras_intraspeech.data import jitter, mix
from keras_intraspeech.distribution.spread import in_any_process, in_first_process
from keras_intraspeech.evaluation import Share
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.frames import (
    Frame,
    captioned_frames,
    close_ups,
    stack,
    unlabeled_frames,
)
from keras_intraspeech.files import replacing
from keras_intraspeech.models import VQVAE, Captioner, ImageTransformer
from keras_intraspeech.recipes.job import Job, as_stored, table
from keras_intraspeech.recipes.settings import (
    a_preset,
    check_unfamiliar,
    held_out_setting,
    house_for,
    listed,
    shortened,
)
from keras_intraspeech.recipes.toyhouse.image_scoring import Ranking, score_drawings, score_ranking
from keras_intraspeech.training import ImageTrainer, PlanTrainer
from keras_intraspeech.training.run import CHECKPOINT
from keras_intraspeech.worlds import SYNTHETIC
from keras_intraspeech.worlds.toyhouse import KINDS

_SUMMARY = "Draws Toyhouse frames from captions, and says how likely a frame is under one."
_HOUSES_PER_ROUND = 150_000
_CLOSE_UPS_START = 100_000
_SIZES = "num_layers", "hidden_dim", "num_heads", "reach", "text_dim"
_ROOMS = (1, 1, 2, 3)
_RENAMED = 0.15
_Pairs = Callable[[int], tuple[np.ndarray, list[str]]]


@dataclass(frozen=True)
class Settings:
    """The frames are rendered in rounds, which bounds the memory that their pixels take.

    No true caption names a held-out toy or comes with one in view.

    Attributes:
        vqvae, narrator: Presets.
        plans: "narrator" reads each frame's plan. The stages then learn `tiles` of a frame, its
            plan, all of it, and plans `with_held_out_names`. The run keeps the codes on disk.
            With "none", the codes attend to the caption, the rounds are learned one after another,
            and a second stage has rivals.
        held_out: Kinds of toy, with commas between.
        captions: Random captioned views, in each round.
        close_ups: Captioned views from near a toy, in each round. They teach the shapes.
        unlabeled: Random views that the narrator describes, in each round. Those in which it
            names a held-out toy are kept, with its words.
        steps: Of the first stage, in all.
        decoys, tiles, rival_weight: See `ImageTrainer`.
        num_layers, hidden_dim, num_heads, reach, text_dim: See `ImageTransformerBackbone`.
        scored_on, scored_houses, scored_drawings: Where the final figures come from. The last is
            the number of drawings of each colour and kind. Tune on "validation".
    """

    vqvae: str = a_preset("vqvae_toyhouse")
    narrator: str = a_preset("captioner_toyhouse")
    plans: str = choice("narrator", "none")
    held_out: str = held_out_setting()
    rounds: int = setting(6, 1, 100)
    captions: int = setting(16_000, 4, 80_000)
    close_ups: int = setting(48_000, 0, 80_000)
    unlabeled: int = setting(36_000, 0, 200_000)
    steps: int = setting(17_400)
    batch_size: int = setting(192, 2, 4096)
    learning_rate: float = setting(2.5e-3, 0, 1)
    weight_decay: float = setting(0.05, 0, 10)
    decoys: int = setting(128, 0, 65_536)
    tiles: int = setting(12, 0, 108)
    plan_steps: int = setting(4000)
    plan_batch_size: int = setting(64, 2, 4096)
    whole_steps: int = setting(3000)
    whole_batch_size: int = setting(16, 2, 4096)
    whole_rate: float = setting(1e-3, 0, 1)
    renaming_steps: int = setting(1500)
    rival_rounds: int = setting(3, 1, 100)
    rival_steps: int = setting(2100)
    rival_rate: float = setting(1.5e-3, 0, 1)
    rival_weight: float = setting(0.3, 0, 100)
    num_layers: int = setting(3, 1, 64)
    hidden_dim: int = setting(256, 8, 4096)
    num_heads: int = setting(4, 1, 64)
    reach: int = setting(2, 1, 8)
    text_dim: int = setting(128, 8, 4096)
    scored_on: str = choice("test", "validation")
    scored_houses: int = setting(400, 1, 100_000)
    scored_drawings: int = setting(3, 1, 1000)

    @property
    def all_rounds(self) -> int:
        """Rivals have rounds of their own."""
        return self.rounds + self.rival_rounds * (self.plans == "none")


SETTINGS = {"image_transformer_toyhouse": Settings()}
VERSION_1 = dict(plans="none", rounds=10, unlabeled=6000, steps=9000, batch_size=32, decoys=192)
VERSION_1 |= dict(captions=10_000, close_ups=17_000, learning_rate=4e-3, weight_decay=0.02)
VERSION_1 |= dict(hidden_dim=128, num_heads=2, reach=1, text_dim=64)


def round_frames(narrator: Captioner, settings: Settings, seed: int, index: int) -> Iterator[Frame]:
    """Yields every frame of a round, with its caption."""
    env, start = house_for(settings), index * _HOUSES_PER_ROUND
    houses, others = (world_seeds("train", name, seed)[start:] for name in ("captions", "frames"))
    images = stack(unlabeled_frames(env, others), settings.unlabeled)[0]
    said = narrator.sample(images, np.random.default_rng([seed, index])) if len(images) else []
    # What a narrator says that a toy stands on is mostly a guess.
    narrated = (Frame(x, [], y.partition(" on ")[0]) for x, y in zip(images, said, strict=True))
    yield from (frame for frame in narrated if {*env.setting.held_out} & {*frame.caption.split()})
    for part, rooms in enumerate(_ROOMS):
        frames = captioned_frames(house_for(settings, rooms), houses[part :: len(_ROOMS)])
        yield from islice(frames, settings.captions // len(_ROOMS))
    yield from islice(close_ups(env, houses[_CLOSE_UPS_START:]), settings.close_ups)


def build(job: Job) -> dict[str, Any]:
    """Trains the image transformer, saves it, and returns its scores."""
    settings = job.settings
    check_unfamiliar(settings, "narrator")
    narrator, has_plans = Captioner.from_preset(settings.narrator), settings.plans == "narrator"
    painter = ImageTransformer.from_tokenizer(
        narrator.preprocessor.tokenizer,
        _vqvae(job),
        narrator if has_plans else None,
        **{name: getattr(settings, name) for name in _SIZES},
        intermediate_dim=2 * settings.hidden_dim,
        dtype=job.speed.dtype,
    )
    job.begin(painter)

    def pairs(index: int) -> tuple[np.ndarray, list[str]]:
        job.tell(f"Rendering round {index + 1} of {settings.all_rounds}")
        most = settings.captions + settings.close_ups + settings.unlabeled
        images, said = stack(round_frames(narrator, settings, job.seed, index), most)
        return images, shortened(said, painter.preprocessor)

    (_with_plans if has_plans else _without_plans)(job, painter, pairs)

    job.tell("Scoring")
    stored, reader = as_stored(painter), Captioner.from_preset("captioner_toyhouse")
    split, houses = settings.scored_on, settings.scored_houses
    scores = {
        **{
            f"{name}_{rooms}": share
            for rooms in (1, 2, 3)
            for name, share in score_ranking(stored, rooms, split, houses)._asdict().items()
        },
        **score_drawings(stored, reader, split, settings.scored_drawings)._asdict(),
    }
    job.save(painter, _SUMMARY, _sections(settings, scores))
    return {name: share.as_dict() for name, share in scores.items()}


def _with_plans(job: Job, painter: ImageTransformer, pairs: _Pairs) -> None:
    settings, decay = job.settings, job.settings.weight_decay

    @cache
    def coded(_: int) -> dict[str, np.ndarray]:
        paths = (_coded_round(job, painter, pairs, index) for index in range(settings.rounds))
        parts = [dict(np.load(path)) for path in paths]
        return {key: np.concatenate([part.pop(key) for part in parts]) for key in list(parts[0])}

    trainer = ImageTrainer(painter, decoys=settings.decoys, tiles=settings.tiles, seed=job.seed)
    schedule = settings.steps, settings.learning_rate, decay, 1
    job.fit("drawing", trainer, coded, *schedule, batch_size=settings.batch_size)
    schedule, size = (
        (settings.plan_steps, settings.learning_rate, decay, 1),
        settings.plan_batch_size,
    )
    job.fit("plans", PlanTrainer(painter, seed=job.seed), coded, *schedule, batch_size=size)
    trainer = ImageTrainer(painter, decoys=settings.decoys, seed=job.seed + 1)
    schedule = settings.whole_steps, settings.whole_rate, decay, 1
    job.fit("whole", trainer, coded, *schedule, batch_size=settings.whole_batch_size)

    def renamed(_: int) -> dict[str, np.ndarray]:
        return with_held_out_names(painter, coded(0), listed(settings.held_out), job.seed)

    schedule = settings.renaming_steps, settings.whole_rate, decay, 1
    job.fit(
        "renaming", PlanTrainer(painter, seed=job.seed + 1), renamed, *schedule, batch_size=size
    )


def with_held_out_names(
    painter: ImageTransformer, coded: dict[str, np.ndarray], held_out: list[str], seed: int
) -> dict[str, np.ndarray]:
    """Returns the true pairs, in some of whose captions and plans a toy has a held-out name.

    From narrated frames alone, it would plan those toys at the frame's edge and never on a table.
    """
    planner, rng = painter.backbone.planner, np.random.default_rng(seed)
    assert planner is not None
    words = painter.preprocessor.text(KINDS)[:, 0].tolist()
    tokens = dict(zip(KINDS, map(planner.name_token, words), strict=True))
    is_true = [not {*held_out} & {*caption.split()} for caption in coded["captions"]]
    kept = {name: column[is_true] for name, column in coded.items()}
    captions = kept["captions"].tolist()
    for row, plan in enumerate(kept["plans"]):
        said = captions[row].split()
        if (toys := [word for word in said if word in KINDS]) and rng.random() < _RENAMED:
            old, new = toys[0], held_out[rng.integers(len(held_out))]
            captions[row] = " ".join(new if word == old else word for word in said)
            plan[plan == tokens[old]] = tokens[new]
    return {**kept, "captions": np.array(captions)}


def _coded_round(job: Job, painter: ImageTransformer, pairs: _Pairs, index: int) -> Path:
    """Returns the file of a round's codes, plans and captions. Each codebook has its own."""
    codebook = zlib.crc32(painter.backbone.vqvae.quantiser.get_weights()[0].tobytes())
    path = job.folder / "codes" / f"{codebook:08x}-{index}.npz"

    def store() -> None:
        images, captions = pairs(index)
        columns: Any = {**painter.encode(images), "captions": captions}
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, **columns)

    if in_any_process(not path.exists()):
        in_first_process(store)
    return path


def _without_plans(job: Job, painter: ImageTransformer, pairs: _Pairs) -> None:
    settings, decay = job.settings, job.settings.weight_decay

    def batches(index: int) -> Any:
        augment = partial(jitter, zoom=0)
        return mix(pairs(index), None, settings.batch_size, augment=augment, seed=job.seed)

    trainer, rounds = ImageTrainer(painter, decoys=settings.decoys, seed=job.seed), settings.rounds
    job.fit("drawing", trainer, batches, settings.steps, settings.learning_rate, decay, rounds)
    trainer = ImageTrainer(painter, settings.rival_weight, seed=job.seed)
    schedule = settings.rival_steps, settings.rival_rate, decay, settings.rival_rounds
    job.fit("rivals", trainer, lambda index: batches(rounds + index), *schedule)


def _vqvae(job: Job) -> VQVAE:
    """A resumed run keeps the one in its checkpoint, though the preset of that name has changed."""
    if job.version and any(job.folder.glob(f"*/{CHECKPOINT}")):
        return ImageTransformer.from_preset(job.out, load_weights=False).as_vqvae()
    return VQVAE.from_preset(job.settings.vqvae)


def _sections(settings: Settings, scores: dict[str, Share]) -> dict[str, str]:
    ranks = [
        (rooms, *(scores[f"{name}_{rooms}"] for name in Ranking._fields)) for rooms in (1, 2, 3)
    ]
    drawings = [
        ("A toy is given that colour", scores["color"]),
        ("That kind is named", scores["kind"]),
    ]
    rounds = settings.all_rounds
    header = ["Rooms", "Any views", "Ideal", "Views of other toys"]
    return {
        "Scores": "How often a frame is likelier under its own caption than under any of nine "
        f"other views' of the same house, in {settings.scored_houses:,} {settings.scored_on} "
        f"houses a cell:\n\n{table(header, ranks)}\n\nAnother view's caption is often true of "
        "this one too. The ideal scorer knows the grammar and exactly which toys show, and judges "
        "by the toys and colours named. The last column takes only views whose caption names a toy "
        f'that the frame lacks.\n\n{scores["kind"].total:,} drawings of "a COLOUR KIND", with each '
        "pair as often and the default options, as `captioner_toyhouse` reads them:"
        f"\n\n{table(['Figure', 'Value'], drawings)}\n\nRanges are 95% intervals. {SYNTHETIC}",
        "Training": f"{rounds * settings.captions:,} captioned views of known toys, and "
        f"{rounds * settings.close_ups:,} close-ups of them. It knows the "
        f"{' and the '.join(listed(settings.held_out))} only from what `{settings.narrator}` said "
        f"of {rounds * settings.unlabeled:,} "
        f"other frames. It holds a copy of `{settings.vqvae}`"
        f"{', and one of that narrator, which reads its plans' * (settings.plans != 'none')}.",
        "Limits": "It knows only Toyhouse's words and pictures. Its animals and its furniture are "
        "rough, and it had no close-up of the held-out toys.",
    }
