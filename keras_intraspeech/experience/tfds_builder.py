"""What Toyhouse's two TFDS data sets share."""

import abc
import dataclasses
import hashlib
import json
from collections.abc import Iterator
from typing import Any

import tensorflow_datasets as tfds

from keras_intraspeech.experience.seeds import SPLITS
from keras_intraspeech.worlds.toyhouse.scene import FRAME_HEIGHT, FRAME_WIDTH

_OF_TFDS = {field.name for field in dataclasses.fields(tfds.core.BuilderConfig)}


class ToyhouseBuilder(tfds.core.GeneratorBasedBuilder):
    """Generates a data set on this machine.

    TFDS finds prepared data by the name of its config alone. So the name of a user's own config
    gets a digest of its settings, and other settings lead to other data.
    """

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, *, config: Any = None, **kwargs: Any) -> None:
        if isinstance(config, tfds.core.BuilderConfig) and config not in self.BUILDER_CONFIGS:
            settings = {key: value for key, value in vars(config).items() if key not in _OF_TFDS}
            text = json.dumps(settings, sort_keys=True, default=str)
            ending = f"_{hashlib.sha256(text.encode()).hexdigest()[:10]}"
            # A builder that is unpickled comes here again, with the name that it was given.
            config = dataclasses.replace(config, name=config.name.removesuffix(ending) + ending)
        super().__init__(config=config, **kwargs)

    @abc.abstractmethod
    def _features(self, image: tfds.features.Image) -> dict[str, Any]:
        """Returns the layout of an example, given that of a frame."""

    @abc.abstractmethod
    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yields each example of a split, after its number."""

    def _info(self) -> tfds.core.DatasetInfo:
        image = tfds.features.Image(shape=(FRAME_HEIGHT, FRAME_WIDTH, 3), encoding_format="png")
        features = tfds.features.FeaturesDict(self._features(image))
        return tfds.core.DatasetInfo(
            builder=self, description=self.__doc__, features=features, license="Apache-2.0"
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {split: self._generate_examples(split) for split in SPLITS}
