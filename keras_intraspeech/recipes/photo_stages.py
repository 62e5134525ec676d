"""The two stages of training on real images, for our own trunk and for a frozen tower."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from keras_intraspeech.data import jitter, mix
from keras_intraspeech.models import Captioner
from keras_intraspeech.models.compiled import chunks
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.photo_settings import PhotoSettings
from keras_intraspeech.training import ContrastiveSpeech, DropoutTrainer, NamingTrainer
from keras_intraspeech.training.consensus import MOST_IMAGES, Consensus

_AT_ONCE = 64
_KEPT_SAMPLES = 2


class Part(NamedTuple):
    """Cached images, and the captions of each."""

    images: list[Any]
    captions: list[tuple[str, ...]]

    def pairs(self) -> tuple[list[Any], list[str]]:
        """Returns an image for each caption, and the captions."""
        images = [x for x, texts in zip(self.images, self.captions, strict=True) for _ in texts]
        return images, [text for texts in self.captions for text in texts]


@dataclass(frozen=True)
class _Stages:
    job: Job
    settings: PhotoSettings
    captioner: Captioner
    train: Part


class TrunkStages(_Stages):
    """Our ResNet learns as it does in Toyhouse, by the trainers' default objective."""

    def supervised(self) -> None:
        settings = self.settings
        schedule = settings.steps, settings.learning_rate, settings.weight_decay
        self.job.fit("naming", NamingTrainer(self.captioner), self._batches(0), *schedule)
        trainer = DropoutTrainer(self.captioner, 0, settings.word_dropout, 1, seed=self.job.seed)
        self.job.fit("supervised", trainer, self._batches(1), *schedule)

    def semi_supervised(self, images: list[Any]) -> None:
        settings = self.settings
        self.job.fit(
            "semi_supervised",
            ContrastiveSpeech(self.captioner, seed=self.job.seed),
            self._batches(2, images),
            settings.semi_supervised_steps,
            settings.semi_supervised_rate,
            settings.weight_decay,
        )

    def _batches(self, stage: int, unlabeled: list[Any] | None = None) -> Any:
        size = self.settings.batch_size
        return mix(
            self.train.pairs(),
            unlabeled,
            size,
            unlabeled_batch_size=max(size // 2, 1),
            # Captions may say "left" and "right".
            augment=partial(jitter, mirror=False),
            seed=3 * self.job.seed + stage,
        )


class TowerStages(_Stages):
    """The captioner describes each unlabeled image many times, and learns the best descriptions."""

    def supervised(self) -> None:
        settings = self.settings
        batches = mix(self.train.pairs(), None, settings.batch_size, seed=self.job.seed)
        schedule = settings.steps, settings.learning_rate, settings.weight_decay
        self.job.fit("supervised", self._trainer(), batches, *schedule)

    def semi_supervised(self, images: list[Any]) -> None:
        settings = self.settings
        self.job.fit_rounds(
            "semi_supervised",
            self._trainer(),
            partial(self._round, images),
            settings.rounds,
            settings.semi_supervised_steps,
            settings.semi_supervised_rate,
            settings.weight_decay,
        )

    def _trainer(self) -> DropoutTrainer:
        s = self.settings
        weights = s.feature_dropout, s.word_dropout, s.naming_weight
        return DropoutTrainer(self.captioner, *weights, seed=self.job.seed)

    def _round(self, images: list[Any], index: int) -> Any:
        job, size = self.job, self.settings.images_a_round
        order = np.random.default_rng(job.seed).permutation(len(images))
        chosen = [images[i] for i in np.roll(order, -index * size)[:size]]
        # Stored, since a resumed round would draw them from other weights.
        if not (path := job.folder / f"round-{index}.json").exists():
            job.tell(f"Describing {len(chosen):,} images")
            job.write(path.name, self._best_samples(chosen, index))
        seen, said = Part(chosen, json.loads(path.read_bytes())).pairs()
        captioned, captions = self.train.pairs()
        rng = np.random.default_rng([job.seed, index])
        for place in rng.permutation(len(captions))[: len(said) // 3]:
            seen.append(captioned[place])
            said.append(captions[place])
        return mix((seen, said), None, self.settings.batch_size, seed=job.seed)

    def _best_samples(self, images: list[Any], index: int) -> list[list[str]]:
        captioner, count = self.captioner, self.settings.samples
        listener = Consensus(captioner.embed(self.train.images[:MOST_IMAGES]), self.train.captions)
        rng, best = np.random.default_rng([self.job.seed, index]), []
        for part in chunks(images, _AT_ONCE):
            features = captioner.preprocessor.images(images[part])
            samples = captioner.sample(features, rng, count, self.settings.temperature)
            ranks = np.argsort(-listener.score(captioner.embed(features), samples), kind="stable")
            best += [
                [samples[row * count + i] for i in r[:_KEPT_SAMPLES]] for row, r in enumerate(ranks)
            ]
        return best
