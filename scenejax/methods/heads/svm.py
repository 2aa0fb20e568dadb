"""The sparse-coding paper's classifier."""

import dataclasses
from typing import Self

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.errors import InputError
from scenejax.methods.heads.hinge import decorrelate, squared_hinge
from scenejax.ops.kernels import kernel_among, kernel_between, kernel_root
from scenejax.ops.products import exact_matmul
from scenejax.stages.base import Info
from scenejax.stages.features import (
    MOST_EXACT_ROWS,
    feature_count,
    flat_rows,
    in_parts,
    standardization,
    standardized,
    support_rows,
)
from scenejax.stages.head import Head
from scenejax.stages.held_out import USUAL_INVERSE_TEMPERATURE, balanced_folds, judge, smoothed_accuracy
from scenejax.stages.registry import register
from scenejax.stages.settings import require_one_of, require_positive, require_whole

COSTS = (0.3, 3.0, 30.0)
_VALUES_PER_SOLVE = 2**22


@register("svm")
class SVM(Head):
    """One-vs-rest support vector machines with the squared hinge loss.

    For each class it minimises ½‖w‖² + C Σ max(0, 1 − y(x·w + b))². It maps `(n, ...)` to `(n, classes)`.

    >>> stage = sj.SVM("rbf", c=3)
    >>> stage.apply(stage.fit(key, train)[0], images).shape
    (4, 8)

    Attributes:
        kernel: "linear", "rbf", or "intersection" for histograms.
        c: The cost of a violated margin, on features scaled to a mean squared length of 1. `None` chooses
            among 0.3, 3 and 30: on the validation view if there is one, else by cross-validation.
        gamma: The RBF kernel is exp(−γ‖a − b‖²), on the same scale.
        folds: The folds of the cross-validation. A group of images stays in one fold.
        support: Past 6,000 images, the kernel is approximated on this many of them (Nyström).
        inverse_temperature: As for `ELM`.
    """

    kernel: str = "linear"
    c: float | None = None
    gamma: float = 0.5
    folds: int = 4
    support: int = 2048
    inverse_temperature: float | None = None

    def __post_init__(self) -> None:
        require_one_of(self, "kernel", "linear", "rbf", "intersection")
        require_positive(self, "gamma", *(() if self.c is None else ("c",)))
        require_whole(self, "folds", least=2, most=20)
        require_whole(self, "support", most=MOST_EXACT_ROWS)

    @property
    def chooses(self) -> bool:
        return self.c is None

    def settled(self, info: Info) -> Self:
        return dataclasses.replace(
            self, c=info["c"], inverse_temperature=info.get("inverse_temperature", self.inverse_temperature)
        )

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        data = data.labelled().cached()
        is_exact = len(data) <= MOST_EXACT_ROWS
        state = self._scaling(data)
        state["support"] = support_rows(data if is_exact else data.sample(self.support), state)
        own = np.asarray(kernel_among(self.kernel, state["support"], self.gamma))
        if is_exact:
            centre = own.mean(0)
            root = np.asarray(kernel_root(own - centre - centre[:, None] + centre.mean()))
            root = root - root.mean(0)
            features = np.asarray(exact_matmul(own - centre, root))
        else:
            root = np.asarray(kernel_root(own))
            features = self._kernel_rows(state, data)
            features -= (centre := features.mean(0))
            root = root @ np.asarray(decorrelate(exact_matmul(features, root)))
            features = np.asarray(exact_matmul(features, root))
        signs = np.where(data.task.decide(data.targets), np.float32(1), np.float32(-1))

        info: Info = {"c": self.c}
        if self.chooses and data.validation is not None:
            rows = (self._kernel_rows(state, data.validation) - centre) @ root
            solved = _solve(features, [(signs, cost) for cost in COSTS])
            info = _best([rows @ weights + bias for weights, bias in solved], data.validation)
        elif self.chooses:
            info = self._cross_validate(features, signs, data)
        [(weights, bias)] = _solve(features, [(signs, info["c"])])
        beta = root @ weights
        state |= {"beta": beta, "bias": bias - centre @ beta}
        if self.kernel == "linear":
            state["beta"] = np.asarray(exact_matmul(beta.T, state.pop("support"))).T
        return state, info

    def _scaling(self, data: Data) -> dict[str, np.ndarray]:
        if self.kernel != "intersection":
            return standardization(data, each_feature=False)
        some = flat_rows(data.sample(1024))
        if some.min() < 0:
            raise InputError(
                'The intersection kernel needs features that are not negative. Use kernel="rbf".'
            )
        mass, zeros = some.sum(1).mean() or 1, np.zeros(feature_count(data), np.float32)
        return {"mean": zeros, "scale": np.full_like(zeros, 1 / mass)}

    def _kernel_rows(self, state: PyTree, data: Data) -> Float[np.ndarray, "n support"]:
        support = jax.device_put(state["support"])
        parts = (support_rows(part, state) for part in in_parts(data))
        return np.concatenate([kernel_between(self.kernel, x, support, self.gamma) for x in parts])

    def _cross_validate(self, features: np.ndarray, signs: np.ndarray, data: Data) -> Info:
        """A fold's rows are left out of the loss, so all folds share the features and are solved together."""
        # With very many rows and classes, one fold is evidence enough.
        tried = self.folds if signs.size * self.folds <= _VALUES_PER_SOLVE else 1
        fold_of, is_scored = balanced_folds(data, self.folds)
        tried = min(tried, fold_of.max() + 1)
        cases = [(fold, cost) for fold in range(tried) for cost in range(len(COSTS))]
        problems = [(signs * (fold_of != fold)[:, None], COSTS[cost]) for fold, cost in cases]
        guesses = np.zeros((len(COSTS), *signs.shape), np.float32)
        for (fold, cost), (weights, bias) in zip(cases, _solve(features, problems), strict=True):
            guesses[cost, fold_of == fold] = features[fold_of == fold] @ weights + bias
        is_scored &= fold_of < tried
        return _best(list(guesses[:, is_scored]), data.take(is_scored))

    def apply(self, state: PyTree, x: Float[Array, "n ..."]) -> Float[Array, "n classes"]:
        x = standardized(state, x)
        rows = kernel_between(self.kernel, x, state["support"], self.gamma) if "support" in state else x
        return exact_matmul(rows, state["beta"]) + state["bias"][None]


def _solve(features: np.ndarray, problems: list[tuple[np.ndarray, float]]) -> list[tuple[np.ndarray, ...]]:
    """Weights and intercepts for each pair of signs and cost, as many at a time as memory likes."""
    together, classes = max(_VALUES_PER_SOLVE // problems[0][0].size, 1), problems[0][0].shape[1]
    solved: list[tuple[np.ndarray, ...]] = []
    for start in range(0, len(problems), together):
        signs, costs = zip(*problems[start : start + together], strict=True)
        each = np.repeat(np.array(costs, np.float32), classes)
        weights, bias = jax.device_get(squared_hinge(features, np.concatenate(signs, 1), each))
        solved += zip(np.split(weights, len(signs), 1), np.split(bias, len(signs)), strict=True)
    return solved


def _best(guesses: list[np.ndarray], held_out: Data) -> Info:
    """The middle cost, unless another gets more than one image's worth further."""
    # Targets of −1 and 1 are twice as far apart as the ELM's.
    usual = USUAL_INVERSE_TEMPERATURE / 2
    if not len(held_out):
        return {"c": COSTS[1], "inverse_temperature": usual, "held_out_score": 0.0}
    scores = np.array([smoothed_accuracy(each, held_out) for each in guesses])
    scores[1] += 1 / len(held_out)
    best = int(scores.argmax())
    return {"c": COSTS[best], **judge(guesses[best], held_out, usual)}
