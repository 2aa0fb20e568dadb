"""scenejax as a scikit-learn estimator."""

import dataclasses
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Float
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from scenejax.data.images.decoding import ImageLike
from scenejax.data.sources import from_arrays
from scenejax.errors import InputError
from scenejax.recipes.methods import train
from scenejax.stages.base import Stage
from scenejax.stages.compose import Composite


class SceneClassifier(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator):
    """`X` is a sequence of paths, Pillow images or arrays, or one array `(n, height, width[, channels])`.

    >>> classifier = sj.SceneClassifier(model.pipeline).fit(train.stored(), train.labels)
    >>> classifier.predict_proba(images).shape
    (4, 8)

    Args:
        method: "auto", "mpso", "fusion" or "sparse", as for `scenejax fit`; or a pipeline, whose settings
            are then parameters such as `method__head__gamma`.
        minutes: A rough time budget for each fit.
        size: As for `sj.data.load`.
        random_state: A seed, a `RandomState`, or `None` for NumPy's global one.
        backbone: As for `sj.train`.

    Attributes:
        model_: The fitted `Model`.
        classes_: The labels, in the order of `predict_proba`'s columns.
    """

    def __init__(
        self,
        method: str | Stage = "auto",
        minutes: float | None = None,
        size: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        backbone: str | None = None,
    ) -> None:
        self.method, self.minutes, self.size = method, minutes, size
        self.random_state, self.backbone = random_state, backbone

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | dict(_settings("method", self.method) if deep else ())

    def set_params(self, **params: Any) -> Self:
        """A pipeline is frozen, so a nested parameter replaces it with a changed copy."""
        nested = {name: params.pop(name) for name in list(params) if name.startswith("method__")}
        super().set_params(**params)
        if nested:
            if not isinstance(self.method, Stage):
                raise InputError(f"Cannot set {next(iter(nested))}: the method is a name, not a pipeline.")
            paths = {".".join(name.split("__")[1:]): value for name, value in nested.items()}
            self.method = self.method.with_settings(paths)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.input_tags.string, tags.transformer_tags.preserves_dtype = True, []
        return tags

    def fit(self, X: Iterable[ImageLike], y: Iterable[Any], groups: Iterable[Any] | None = None) -> Self:
        check_classification_targets(labels := column_or_1d(y, warn=True))
        classes, numbers = np.unique(labels, return_inverse=True)
        data = from_arrays(_images(X), classes[numbers], groups, self.size)
        data = data.relabelled(tuple(map(str, classes)))
        seed = self.random_state
        seed = int(seed) if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)
        key = jax.random.key(seed)
        model, features, _ = train(key, data, self.method, minutes=self.minutes, backbone=self.backbone)
        # Set only now, so that a fit that failed does not look finished.
        self.model_, self.classes_, self._n_features_out = model, classes, int(np.prod(features.shape))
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


def _settings(path: str, stage: Any) -> Iterator[tuple[str, Any]]:
    """Every stage and setting inside a stage, under scikit-learn's kind of name."""
    if isinstance(stage, Composite):
        inner: Iterable[tuple[str, Any]] = stage.parts
    else:
        fields = dataclasses.fields(stage) if isinstance(stage, Stage) else ()
        inner = ((field.name, getattr(stage, field.name)) for field in fields)
    for name, value in inner:
        yield f"{path}__{name}", value
        yield from _settings(f"{path}__{name}", value) if isinstance(stage, Composite) else ()


def _images(X: Any) -> list[ImageLike]:
    if getattr(X, "ndim", 1) != 2:
        return list(X)
    if X.shape[1] != 1:
        raise InputError(f"X has shape {X.shape}. Give paths or images, not flattened rows.")
    return list(np.asarray(X)[:, 0])
