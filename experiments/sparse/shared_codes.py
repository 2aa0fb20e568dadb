"""Fitting the sparse-coding methods side by side, with each shared step done once."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.data.rows import Mapped
from scenejax.model.evaluation import Evaluation
from scenejax.model.fitted import Model, model_of
from scenejax.runtime.batching import batch_rows
from scenejax.stages.base import Info, Stage
from scenejax.stages.compose import Chain, stage_key

Front = tuple[Chain, Stage]


def _front(method: Chain) -> Front:
    encoder = method["encoder"]
    assert isinstance(encoder, Chain)
    return encoder, method["pyramid"]


@dataclass(frozen=True)
class _AllPooled:
    """The output of several pairs of encoder and pyramid, in one row."""

    encoders: tuple[Chain, ...]
    fronts: tuple[Front, ...]

    def each(self, states: list[PyTree], images: Array) -> list[Float[Array, "n cells atoms"]]:
        descriptors = {
            sift: sift.apply({}, images) for sift in {encoder["sift"] for encoder in self.encoders}
        }
        codes = {
            encoder: encoder["codes"].apply(state["codes"], descriptors[encoder["sift"]])
            for encoder, state in zip(self.encoders, states, strict=True)
        }
        return [pyramid.apply({}, codes[encoder]) for encoder, pyramid in self.fronts]

    def __call__(self, states: list[PyTree], images: Array) -> Float[Array, "n values"]:
        """Square roots in half precision: they halve the memory, and no count can overflow them."""
        rows = jnp.concatenate([pooled.reshape(len(images), -1) for pooled in self.each(states, images)], 1)
        return jnp.sqrt(rows).astype(jnp.float16)


def _unpacked(roots: Array) -> Array:
    return roots.astype(jnp.float32) ** 2


@dataclass(frozen=True, eq=False)
class Encoded:
    """Images, each method's fitted encoder, and the square roots of every image's pooled codes."""

    images: Data
    states: dict[Chain, PyTree]
    pooled: dict[Front, Data]

    @staticmethod
    def of(key: PRNGKeyArray, methods: Iterable[Chain], images: Data, training: np.ndarray) -> "Encoded":
        """One pass over the images. Dictionaries see only the `training` rows, or other photos."""
        fronts = tuple(dict.fromkeys(map(_front, methods)))
        states = {
            encoder: encoder.fit(stage_key(key, "encoder"), images.take(training))[0]
            for encoder in dict.fromkeys(encoder for encoder, _ in fronts)
        }
        function, parameters = _AllPooled(tuple(states), fronts), list(states.values())
        size = batch_rows((*images.shape[:2], 16))
        lazy = Mapped(images.inputs, function, (parameters,), batch_size=size)
        table = replace(images, inputs=lazy, files=None).cached("Encoding").stored()
        one_image = jax.ShapeDtypeStruct((1, *images.shape), np.float32)
        shapes = [each.shape[1:] for each in jax.eval_shape(function.each, parameters, one_image)]
        columns = np.split(table, np.cumsum([math.prod(shape) for shape in shapes])[:-1], 1)
        pooled = {
            front: replace(images, inputs=part.reshape(len(images), *shape), files=None)
            for front, part, shape in zip(fronts, columns, shapes, strict=True)
        }
        return Encoded(images, states, pooled)


class SplitFits:
    """Methods on one split. It fits what `sj.fit` would, and a branch that several share only once."""

    def __init__(self, key: PRNGKeyArray, encoded: Encoded, training: np.ndarray, test: np.ndarray) -> None:
        self._key, self._encoded, self._rows = key, encoded, (training, test)
        self._branches: dict[tuple[Front, Stage], tuple[PyTree, Info, list[Data]]] = {}

    def _branch(self, front: Front, name: str, stage: Stage) -> tuple[PyTree, Info, list[Data]]:
        if (front, stage) not in self._branches:
            sides = [self._encoded.pooled[front].take(rows).map(_unpacked) for rows in self._rows]
            state, info = stage.fit(stage_key(stage_key(self._key, "features"), name), sides[0])
            outputs = [stage.transform(state, side) for side in sides]
            # What is no smaller than the pooled codes is cheaper to compute again than to keep.
            outputs = [
                each.cached() if each.shape[0] < math.prod(sides[0].shape) else each for each in outputs
            ]
            self._branches[front, stage] = state, info, outputs
        return self._branches[front, stage]

    def fit(self, method: Chain) -> tuple[Model, Data]:
        """The model, and the test images' features."""
        front, images = _front(method), self._encoded.images
        fits = {name: self._branch(front, name, stage) for name, stage in method["features"].parts}  # type: ignore[attr-defined]
        training, test = (Data.beside(*(fit[2][side] for fit in fits.values())) for side in (0, 1))
        head, info = method["head"].fit(stage_key(self._key, "head"), training)
        features = {name: fit[0] for name, fit in fits.items()}
        state = {"encoder": self._encoded.states[front[0]], "pyramid": {}, "features": features, "head": head}
        return model_of(method, state, {"head": info}, images), test

    def evaluate(self, method: Chain) -> tuple[Model, Evaluation]:
        model, test = self.fit(method)
        scores = method["head"].transform(model.state["head"], test).array()
        return model, Evaluation(test.classes, test.labels, scores)
