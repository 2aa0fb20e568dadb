"""A fitted pipeline that takes images as users have them."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import chex
import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree
from PIL import Image
from tabulate import tabulate

from scenejax.data.conforming import conform, preparation_of
from scenejax.data.dataset import Data
from scenejax.data.images.bands import is_batch
from scenejax.data.images.cache import read_all
from scenejax.data.images.decoding import ImageLike, Preparation
from scenejax.data.labels.folders import image_files
from scenejax.data.splits import require_classes
from scenejax.data.task import Task
from scenejax.errors import InputError
from scenejax.methods.pretrained.trunks.winograd import for_this_device
from scenejax.model.familiarity import is_unfamiliar
from scenejax.model.predictions import Predictions
from scenejax.ops.forms import plain_forms
from scenejax.runtime.progress import progress_bar
from scenejax.stages.base import Info, Stage
from scenejax.stages.compose import Chain, as_chain
from scenejax.stages.features import flat_rows
from scenejax.stages.head import Head, split_head
from scenejax.stages.trained import Diverged, is_finite

Inputs = Data | ImageLike | Iterable[ImageLike]

_IMAGES_AT_ONCE = 512


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True, eq=False)
class Model:
    """A pipeline, its state, its class names, and how it prepares images.

    It is a pytree whose leaves are its arrays, so it passes through `jit`, `grad` and `jax.tree.map`.

    >>> len(model.predict(images)), model.features(images).shape
    (4, (4, 64))
    >>> jax.grad(lambda m: m.apply(images)[:, 0].sum())(model).state["head"]["bias"][:2].tolist()
    [4.0, 0.0]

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
    task: Task = Task()

    def tree_flatten(self) -> tuple[tuple[PyTree, PyTree], tuple]:
        fixed = self.pipeline, self.classes, self.preparation, json.dumps(plain_info(self.info)), self.task
        return (self.state, self.familiarity), fixed

    @classmethod
    def tree_unflatten(cls, fixed: tuple, arrays: tuple[PyTree, PyTree]) -> "Model":
        pipeline, classes, preparation, info, task = fixed
        return cls(pipeline, arrays[0], classes, preparation, json.loads(info), arrays[1], task)

    def apply(self, images: Float[Array, "n size size channels"]) -> Float[Array, "n classes"]:
        """Scores for prepared images, as floats from 0 to 1.

        It is pure and the same program on every machine, for `jit`, `grad`, `jvp` and export. On a CPU,
        `scores` is quicker.
        """
        chex.assert_rank(images, 4)
        chex.assert_type(images, float)
        with plain_forms():
            return self.pipeline.apply(jax.tree.map(jax.numpy.asarray, self.state), images)

    def scores(self, inputs: Inputs) -> Float[np.ndarray, "n classes"]:
        """A score for each of `classes`: higher is likelier. They are not probabilities.

        `inputs` is `Data`, or one or more paths, folders, Pillow images or arrays.
        """
        return self._scores_and_novelty(inputs, None)[0]

    def assess(self, inputs: Inputs) -> Predictions:
        """Labels with their probabilities, and which of them the model is unsure of."""
        return self._assess(inputs, self.familiarity)

    def _assess(self, inputs: Inputs, known: PyTree) -> Predictions:
        scores, unfamiliar = self._scores_and_novelty(inputs, known)
        return Predictions(self.classes, self.head.probabilities(scores, self.task), unfamiliar, self.task)

    def features(self, inputs: Inputs) -> Float[np.ndarray, "n features"]:
        """What enters the head."""
        return np.concatenate([flat_rows(self.feature_data(data)) for data in self._as_data(inputs)])

    def feature_data(self, data: Data) -> Data:
        """`features` as lazy `Data`, for images that are already prepared."""
        (name, last), state = self.pipeline.parts[-1], self._device_state
        data, (inner, _) = Chain(self.pipeline.parts[:-1]).transform(state, data), split_head(last)
        return data if inner is None else inner.transform(state[name], data)

    @property
    def is_calibrated(self) -> bool:
        """Whether the head was judged on held-out images, as it is unless its ridge or C was given."""
        return self.head.inverse_temperature is not None

    @property
    def description(self) -> dict[str, str]:
        return {name: stage.brief for name, stage in self.pipeline.parts}

    @property
    def head(self) -> Head:
        return self.pipeline.head

    def _scores_and_novelty(self, inputs: Inputs, known: PyTree) -> tuple[np.ndarray, np.ndarray]:
        name, last = self.pipeline.parts[-1]
        scores, unfamiliar = [np.zeros((0, len(self.classes)), np.float32)], [np.zeros(0, bool)]
        for data in self._as_data(inputs):
            features = self.feature_data(data).cached()
            scores.append(split_head(last)[1].transform(self._device_state[name], features).array())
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
        return self._assess(inputs, None).labels

    @cached_property
    def _device_state(self) -> PyTree:
        return jax.device_put(for_this_device(self.state))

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


def plain_info(info: Info) -> Info:
    """With lists in place of any arrays that a stage put there."""
    return jax.tree.map(lambda value: value.tolist() if hasattr(value, "tolist") else value, info)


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
    kept from any network in front of such a stage, and given back to that stage once it has chosen. Images
    without a label reach only the stages that use none, and `FewLabelELM`.

    >>> sj.fit(key, sj.chain(small=sj.Shrink(8), head=sj.ELM(hidden=64)), train, val).preparation
    Preparation(size=32, channels=1, bands=None, scale=None)
    """
    pipeline = as_chain(pipeline)
    require_classes(train, least=2 if pipeline.needs_labels else 0)
    if len(train.shape) != 3 or train.shape[0] != train.shape[1]:
        raise InputError(f"A model starts from square images, but the data has shape {train.shape}.")
    if validation is not None:
        train = replace(train, validation=as_validation(validation, train))
    pipeline = pipeline.suited_to(train.shape)
    state, info = pipeline.fit(key, train)
    return model_of(pipeline, state, info, train)


def model_of(pipeline: Chain, state: PyTree, info: Info, train: Data) -> Model:
    """The model of a finished fit, with its choices settled."""
    if not is_finite(state):
        raise Diverged("Fitting gave numbers that are not finite.")
    settled, state = pipeline.settled(info), jax.device_get(state)
    return Model(settled, state, train.classes, preparation_of(train), info, task=train.task)


def as_validation(validation: Data, train: Data) -> Data:
    """The validation images, in the training images' shape, bands, scale and class numbers."""
    if not len(validation):
        raise InputError("There are no validation images.")
    return conform(validation, preparation_of(train)).relabelled(train.classes)
