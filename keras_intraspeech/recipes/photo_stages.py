"""The two stages of training on real images, for our own trunk and for a frozen tower."""

import json
import math
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.data import jitter, mix
from keras_intraspeech.data.features import TowerPreprocessor
from keras_intraspeech.evaluation import metric_words
from keras_intraspeech.models import Captioner
from keras_intraspeech.models.compiled import chunks
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.photo_settings import PhotoSettings
from keras_intraspeech.training import ContrastiveSpeech, DropoutTrainer, NamingTrainer, Trainer
from keras_intraspeech.training.picking import Picker

_PICKS_A_FILE = 4096
_MOST_SAMPLES = 48


class Part(NamedTuple):
    """Cached images, and the captions of each."""

    images: list[Any]
    captions: list[tuple[str, ...]]

    def pairs(self) -> tuple[list[Any], list[str]]:
        """Returns an image for each caption, and the captions."""
        images = [x for x, texts in zip(self.images, self.captions, strict=True) for _ in texts]
        return images, [text for texts in self.captions for text in texts]


@dataclass(frozen=True)
class Stages:
    """Trains `captioner` in place. Each stage resumes, or restores its weights if it has ended."""

    job: Job
    settings: PhotoSettings
    captioner: Captioner
    train: Part

    def supervised(self) -> None:
        s = self.settings
        schedule = s.steps, s.learning_rate, s.weight_decay
        if self._has_tower:
            weights = s.feature_dropout, s.word_dropout, s.naming_weight
        else:
            # As in Toyhouse, a trunk first learns to find the things that captions name.
            self.job.fit("naming", NamingTrainer(self.captioner), self._batches(0), *schedule)
            weights = 0, s.word_dropout, 1
        trainer = DropoutTrainer(self.captioner, *weights, seed=self.job.seed)
        self.job.fit("supervised", trainer, self._batches(1), *schedule)

    def semi_supervised(self, images: list[Any]) -> None:
        """Picks captions to learn from, which needs a tower, or runs `ContrastiveSpeech`."""
        job, s = self.job, self.settings
        trainer: Trainer
        if self._has_tower and s.objective == "picking":
            weights = s.semi_supervised_dropout, 0, 0
            trainer = DropoutTrainer(self.captioner, *weights, seed=job.seed)
            batches, rate = self._picked_batches(images), s.learning_rate
        else:
            # With our additions, which were tuned in Toyhouse, a photo captioner collapses.
            own: dict[str, Any] = dict(ContrastiveSpeech.PAPER) if self._has_tower else {}
            trainer = ContrastiveSpeech(self.captioner, seed=job.seed, **own)
            batches, rate = self._batches(2, images), s.contrastive_rate
        job.fit("semi_supervised", trainer, batches, s.semi_supervised_steps, rate, s.weight_decay)

    @property
    def _has_tower(self) -> bool:
        return isinstance(self.captioner.preprocessor, TowerPreprocessor)

    def _batches(self, stage: int, unlabeled: list[Any] | None = None) -> Any:
        size = self.settings.batch_size
        return mix(
            self.train.pairs(),
            unlabeled,
            size,
            unlabeled_batch_size=max(size // 2, 1),
            # Captions may say "left" and "right".
            augment=None if self._has_tower else partial(jitter, mirror=False),
            seed=3 * self.job.seed + stage,
        )

    def _picked_batches(self, images: list[Any]) -> Any:
        job, picked = self.job, []
        picker = cache(partial(self._picker, images))
        for part in chunks(images, _PICKS_A_FILE):
            if not (path := job.folder / f"picked-{part.start}.json").exists():
                job.tell(f"Picking captions: {part.start:,} of {len(images):,}")
                job.write(path.name, picker().pick(images[part], self.settings.picks))
                job.pause_if_late()
            picked += json.loads(path.read_bytes())
        seen, said = Part(images, picked).pairs()
        captioned, captions = self.train.pairs()
        some = np.random.default_rng(job.seed).permutation(len(captions))[: len(said) // 6]
        pairs = seen + [captioned[i] for i in some], said + [captions[i] for i in some]
        return mix(pairs, None, self.settings.batch_size, seed=job.seed)

    def _picker(self, images: list[Any]) -> Picker:
        s, rng = self.settings, np.random.default_rng(self.job.seed)
        count = min(math.ceil(s.pool / len(images)), _MOST_SAMPLES)
        described = [images[i] for i in rng.permutation(len(images))[: s.pool // count]]
        samples = self.captioner.sample(described, rng, count, s.temperature)
        # The listener overrates the captions that it was made from, so they are a last resort.
        pool = list(filter(metric_words, samples)) or self.train.pairs()[1][: s.pool]
        picker = Picker(self.captioner, *self.train, pool, s.shortlist, s.likelihood_weight)
        for _ in range(s.splicings):
            picker.splice(described, s.pool, rng)
        return picker
