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
from tabulate import tabulate

from scenejax.data.bands import is_batch
from scenejax.data.conforming import conform, preparation_of
from scenejax.data.dataset import Data
from scenejax.data.decoding import ImageLike, Preparation
from scenejax.data.folders import image_files
from scenejax.data.image_cache import read_all
from scenejax.data.splits import require_classes
from scenejax.errors import InputError
from scenejax.model.familiarity import is_unfamiliar
from scenejax.model.predictions import Predictions
from scenejax.runtime.progress import progress_bar
from scenejax.stages.base import Info, Stage
from scenejax.stages.compose import Chain, as_chain
from scenejax.stages.head_inputs import flat_rows
from scenejax.stages.trained import Diverged, is_finite

Inputs = Data | ImageLike | Iterable[ImageLike]

_IMAGES_AT_ONCE = 512
# A usual sharpness, for scores between 0 and 1.
_UNCALIBRATED = 8


@dataclass(frozen=True, eq=False)
class Model:
    """A pipeline, its state, its class names, and how it prepares images.

    >>> len(model.predict(images)), model.features(images).shape
    (4, (4, 64))

    Attributes:
        info: Facts about the fit.
        familiarity: Training features, by which `assess` knows an unfamiliar image. `sj.train` keeps them.
    """

    pipeline: Chain
    state: PyTree = field(repr=False)
    classes: tuple[str, ...]
    preparation: Preparation
    info: Info = field(default_factory=dict, repr=False)
    familiarity: PyTree = field(default=None, repr=False)

    def apply(self, images: Float[Array, "n size size channels"]) -> Float[Array, "n classes"]:
        """Scores for prepared images, as floats from 0 to 1. It is pure, and works under `jit`."""
        return self.pipeline.apply(self.state, images)

    def scores(self, inputs: Inputs) -> Float[np.ndarray, "n classes"]:
        """A score for each of `classes`: higher is likelier. They are not probabilities.

        `inputs` is `Data`, or one or more paths, folders, Pillow images or arrays.
        """
        return self._scores_and_novelty(inputs, None)[0]

    def assess(self, inputs: Inputs) -> Predictions:
        """Labels with their probabilities, and which of them the model is unsure of."""
        scores, unfamiliar = self._scores_and_novelty(inputs, self.familiarity)
        logits = (self._sharpness or _UNCALIBRATED) * scores.astype(np.float64)
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return Predictions(self.classes, odds / odds.sum(1, keepdims=True), unfamiliar)

    def features(self, inputs: Inputs) -> Float[np.ndarray, "n features"]:
        """What enters the head."""
        return np.concatenate([flat_rows(self.feature_data(data)) for data in self._as_data(inputs)])

    def feature_data(self, data: Data) -> Data:
        """`features` as lazy `Data`, for images that are already prepared."""
        (name, last), state = self.pipeline.parts[-1], self._device_state
        data, (inner, _) = Chain(self.pipeline.parts[:-1]).transform(state, data), last.split_head()
        return data if inner is None else inner.transform(state[name], data)

    @property
    def is_calibrated(self) -> bool:
        """Whether the head was judged on held-out images, as it is unless its ridge or C was given."""
        return self._sharpness is not None

    @property
    def description(self) -> dict[str, str]:
        return {name: stage.brief for name, stage in self.pipeline.parts}

    @property
    def _sharpness(self) -> float | None:
        last = self.pipeline.parts[-1][1]
        while isinstance(last, Chain):
            last = last.parts[-1][1]
        return getattr(last, "sharpness", None)

    def _scores_and_novelty(self, inputs: Inputs, known: PyTree) -> tuple[np.ndarray, np.ndarray]:
        name, last = self.pipeline.parts[-1]
        scores, unfamiliar = [np.zeros((0, len(self.classes)), np.float32)], [np.zeros(0, bool)]
        for data in self._as_data(inputs):
            features = self.feature_data(data).cached()
            scores.append(last.split_head()[1].transform(self._device_state[name], features).array())
            if scores[-1].shape[1:] != (len(self.classes),):
                raise InputError(
                    "This model's last stage gives no score for each class. End it with sj.ELM()."
                )
            if not np.isfinite(scores[-1]).all():
                raise Diverged("The model gave scores that are not finite.")
            unfamiliar.append(is_unfamiliar(known, features.array()) if known else np.zeros(len(data), bool))
        return np.concatenate(scores), np.concatenate(unfamiliar)

    def _repr_html_(self) -> str:
        rows = [("classes", ", ".join(self.classes)), ("input", "×".join(map(str, self.preparation.shape)))]
        return tabulate([*rows, *self.description.items()], tablefmt="html", disable_numparse=True)

    def predict(self, inputs: Inputs) -> list[str]:
        """The class name of each input. A folder's images come in sorted order."""
        return [self.classes[label] for label in self.scores(inputs).argmax(1)]

    @cached_property
    def _device_state(self) -> PyTree:
        return jax.device_put(self.state)

    def _as_data(self, inputs: Inputs) -> Iterator[Data]:
        if isinstance(inputs, Data):
            data = conform(replace(inputs, validation=None), self.preparation)
            with progress_bar("Labelling", len(data)) as bar:
                for start in range(0, len(data), _IMAGES_AT_ONCE):
                    yield (part := data.take(np.arange(start, min(start + _IMAGES_AT_ONCE, len(data)))))
                    bar.update(len(part))
            return
        images = _each_image(inputs, self.preparation)
        while some := list(islice(images, _IMAGES_AT_ONCE)):
            pixels = np.array(read_all(lambda index: self.preparation(some[index]), len(some)))
            yield Data.unlabelled(pixels, self.classes)


def _each_image(
    inputs: ImageLike | Iterable[ImageLike], preparation: Preparation, in_list: bool = False
) -> Iterator[ImageLike]:
    if isinstance(inputs, str | os.PathLike):
        path = Path(inputs).expanduser()
        yield from image_files(path) if path.is_dir() else [path]
    elif isinstance(inputs, Image.Image):
        yield inputs
    elif getattr(inputs, "ndim", 0) > 1 and (array := np.asanyarray(inputs)).dtype.kind not in "UO":
        yield from (
            array if is_batch(array.shape, preparation.shape, preparation.bands, in_list) else [array]
        )
    elif isinstance(inputs, Iterable):
        for item in inputs:
            yield from _each_image(item, preparation, in_list=True)
    else:
        raise InputError(f"Cannot label {inputs!r}. Give paths, Pillow images or arrays.")


def fit(key: PRNGKeyArray, pipeline: Stage, train: Data, validation: Data | None = None) -> Model:
    """Fits each stage in turn.

    Stages make their choices, such as the ELM's ridge, on `validation`. Without it, a tenth of `train` is
    kept from any network in front of such a stage, and given back to that stage once it has chosen.

    >>> sj.fit(key, sj.chain(small=sj.Shrink(8), head=sj.ELM(hidden=64)), train, val).preparation
    Preparation(size=32, channels=1, bands=None, scale=None)
    """
    require_classes(train, least=2 if as_chain(pipeline).uses_labels else 1)
    if len(train.shape) != 3 or train.shape[0] != train.shape[1]:
        raise InputError(f"A model starts from square images, but the data has shape {train.shape}.")
    if validation is not None:
        train = replace(train, validation=as_validation(validation, train))
    pipeline = as_chain(pipeline).suited_to(train.shape)
    state, info = pipeline.fit(key, train)
    return model_of(pipeline, state, info, train)


def model_of(pipeline: Chain, state: PyTree, info: Info, train: Data) -> Model:
    """The model of a finished fit, with its choices settled."""
    if not is_finite(state):
        raise Diverged("Fitting gave numbers that are not finite.")
    return Model(pipeline.settled(info), jax.device_get(state), train.classes, preparation_of(train), info)


def as_validation(validation: Data, train: Data) -> Data:
    """The validation images, in the training images' shape, bands, scale and class numbers."""
    if not len(validation):
        raise InputError("There are no validation images.")
    return conform(validation, preparation_of(train)).relabelled(train.classes)
