"""scenejax as a scikit-learn estimator."""

from collections.abc import Iterable
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Float
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from scenejax.data.decoding import ImageLike
from scenejax.data.sources import from_arrays
from scenejax.errors import InputError
from scenejax.recipes.methods import train
from scenejax.stages.compose import Chain


class SceneClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """`X` is a sequence of paths, Pillow images or arrays, or one array `(n, height, width[, channels])`.

    >>> classifier = sj.SceneClassifier(model.pipeline).fit(train.stored(), train.labels)
    >>> classifier.predict_proba(images).shape
    (4, 8)

    Args:
        method: "auto", "mpso", "fusion" or "sparse", as for `scenejax fit`; or a pipeline.
        minutes: A rough time budget for each fit.
        size: As for `sj.data.load`.
        random_state: The seed.

    Attributes:
        model_: The fitted `Model`.
        classes_: The labels, in the order of `predict_proba`'s columns.
    """

    def __init__(
        self,
        method: str | Chain = "auto",
        minutes: float | None = None,
        size: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.method, self.minutes, self.size, self.random_state = method, minutes, size, random_state

    def fit(self, X: Iterable[ImageLike], y: Iterable[Any], groups: Iterable[Any] | None = None) -> Self:
        self.classes_, numbers = np.unique(np.asarray(y), return_inverse=True)
        data = from_arrays(_images(X), self.classes_[numbers], groups, self.size)
        data = data.relabelled(tuple(map(str, self.classes_)))
        self.model_ = train(jax.random.key(self.random_state), data, self.method, minutes=self.minutes).model
        return self

    def predict(self, X: Iterable[ImageLike]) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: Iterable[ImageLike]) -> Float[np.ndarray, "n classes"]:
        check_is_fitted(self)
        return self.model_.assess(_images(X)).probabilities

    def transform(self, X: Iterable[ImageLike]) -> Float[np.ndarray, "n features"]:
        """What enters the model's head."""
        check_is_fitted(self)
        return self.model_.features(_images(X))


def _images(X: Any) -> list[ImageLike]:
    if getattr(X, "ndim", 1) != 2:
        return list(X)
    if X.shape[1] != 1:
        raise InputError(f"X has shape {X.shape}. Give paths or images, not flattened rows.")
    return list(np.asarray(X)[:, 0])
