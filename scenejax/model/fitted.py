"""A fitted pipeline that takes images as users have them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree
from PIL import Image

from scenejax.data.dataset import Data
from scenejax.data.decoding import ImageLike, Preparation
from scenejax.data.folders import image_files
from scenejax.data.image_cache import read_all
from scenejax.data.sources import conform
from scenejax.data.splits import require_classes
from scenejax.errors import InputError
from scenejax.stages.base import Info, Stage
from scenejax.stages.compose import Chain, as_chain
from scenejax.stages.trained import Diverged, is_finite

Inputs = Data | ImageLike | Iterable[ImageLike]

_IMAGES_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Model:
    """A pipeline, its state, its class names, and how it prepares images. `info` tells of the fit."""

    pipeline: Chain
    state: PyTree = field(repr=False)
    classes: tuple[str, ...]
    preparation: Preparation
    info: Info = field(default_factory=dict, repr=False)

    def apply(self, images: Float[Array, "n size size channels"]) -> Float[Array, "n classes"]:
        """Scores for prepared images, as floats from 0 to 1. It is pure, and works under `jit`."""
        return self.pipeline.apply(self.state, images)

    def scores(self, inputs: Inputs) -> Float[np.ndarray, "n classes"]:
        """A score for each of `classes`: higher is likelier. They are not probabilities.

        `inputs` is `Data`, or one or more paths, folders, Pillow images or arrays.
        """
        parts = [self.pipeline.transform(self._device_state, data).array() for data in self._as_data(inputs)]
        scores = np.concatenate(parts) if parts else np.zeros((0, len(self.classes)), np.float32)
        if scores.shape[1:] != (len(self.classes),):
            raise InputError("This model's last stage gives no score for each class. End it with sj.ELM().")
        if not np.isfinite(scores).all():
            raise Diverged("The model gave scores that are not finite.")
        return scores

    def predict(self, inputs: Inputs) -> list[str]:
        """The class name of each input. A folder's images come in sorted order."""
        return [self.classes[label] for label in self.scores(inputs).argmax(1)]

    @cached_property
    def _device_state(self) -> PyTree:
        return jax.device_put(self.state)

    def _as_data(self, inputs: Inputs) -> Iterator[Data]:
        if isinstance(inputs, Data):
            yield conform(replace(inputs, validation=None), self.preparation)
            return
        images = _each_image(inputs)
        while some := list(islice(images, _IMAGES_AT_ONCE)):
            pixels = np.stack(read_all(lambda index: self.preparation(some[index]), len(some)))
            yield Data.unlabelled(pixels, self.classes)


def _each_image(inputs: ImageLike | Iterable[ImageLike]) -> Iterator[ImageLike]:
    if isinstance(inputs, str | os.PathLike):
        path = Path(inputs).expanduser()
        yield from image_files(path) if path.is_dir() else [path]
    elif isinstance(inputs, Image.Image):
        yield inputs
    elif isinstance(inputs, np.ndarray | jax.Array) and inputs.dtype.kind not in "UO":
        array = np.asarray(inputs)
        is_batch = array.ndim == 4 or (array.ndim == 3 and array.shape[-1] not in (1, 3, 4))
        yield from array if is_batch else [array]
    elif isinstance(inputs, Iterable):
        for item in inputs:
            yield from _each_image(item)
    else:
        raise InputError(f"Cannot label {inputs!r}. Give paths, Pillow images or arrays.")


def fit(key: PRNGKeyArray, pipeline: Stage, train: Data, validation: Data | None = None) -> Model:
    """Fits each stage in turn.

    Stages make their choices, such as the ELM's ridge, on `validation`. Without it, a tenth of `train` is
    kept from any network in front of such a stage, and given back to that stage once it has chosen.
    """
    require_classes(train, least=2 if as_chain(pipeline).uses_labels else 1)
    if len(train.shape) != 3 or train.shape[0] != train.shape[1]:
        raise InputError(f"A model starts from square images, but the data has shape {train.shape}.")
    preparation = Preparation(train.shape[0], train.shape[2])
    if validation is not None:
        train = replace(train, validation=as_validation(validation, train))
    pipeline = as_chain(pipeline).suited_to(train.shape)
    state, info = pipeline.fit(key, train)
    if not is_finite(state):
        raise Diverged("Fitting gave numbers that are not finite.")
    return Model(pipeline.settled(info), jax.device_get(state), train.classes, preparation, info)


def as_validation(validation: Data, train: Data) -> Data:
    """The validation images, in the training images' shape and class numbers."""
    if not len(validation):
        raise InputError("There are no validation images.")
    return conform(validation, Preparation(train.shape[0], train.shape[2])).relabelled(train.classes)
