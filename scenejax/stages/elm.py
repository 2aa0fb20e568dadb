"""The extreme learning machine: fixed features, and output weights in closed form."""

import dataclasses
import math
from collections.abc import Iterator
from functools import partial, reduce
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.data.splits import hold_out
from scenejax.ops import ridge as solver
from scenejax.ops.kernels import kernel_between, kernel_root
from scenejax.runtime.seeding import host_random
from scenejax.stages.base import Cost, Info, Shape
from scenejax.stages.checks import require, require_one_of, require_positive, require_whole
from scenejax.stages.head_inputs import (
    MOST_EXACT_ROWS,
    flat_rows,
    in_parts,
    standardization,
    standardized,
    support_rows,
)
from scenejax.stages.held_out import judge
from scenejax.stages.registry import register
from scenejax.stages.solved import Problem, Solved

RIDGES = np.logspace(-3, 2.5, 12).astype(np.float32)
_MOST_HIDDEN = 16_000
_MOST_JUDGED_ROWS = 8000
_FALLBACK_RIDGE = 1.0
_EIGH_COST = 30


@register("elm")
class ELM(Solved):
    """Ridge regression on one-hot labels, behind a random hidden layer or a kernel.

    Attributes:
        hidden: Random ReLU units, if there is no kernel. Past 6,000 images, a kernel is approximated on this
            many of them (Nyström).
        kernel: `None`, "rbf" or "linear".
        gamma: The RBF kernel is exp(−γ‖a − b‖²), on features scaled to a mean squared length of 1.
        ridge: The penalty, relative to the mean squared length of the hidden rows. `None` chooses it by
            squared error: on the validation view if there is one, else by leaving one out.
        standardize: Give each feature the same spread. Turn it off to keep the `weight` of each `Backbone`.
        balance: Raises rare classes: each class's score is multiplied by its rarity to this power, up to 1.
        sharpness: Probabilities are softmax(sharpness × scores). A fit that chooses the ridge finds this too.
    """

    hidden: int = 4096
    kernel: str | None = None
    gamma: float = 0.5
    ridge: float | None = None
    standardize: bool = True
    balance: float = 0
    sharpness: float | None = None

    def __post_init__(self) -> None:
        require_whole(self, "hidden", most=_MOST_HIDDEN)
        require_one_of(self, "kernel", None, "rbf", "linear")
        require(self, "balance", 0 <= self.balance <= 1, "from 0 to 1")
        require_positive(self, "gamma", *(() if self.ridge is None else ("ridge",)))

    @property
    def chooses(self) -> bool:
        return self.ridge is None

    def settled(self, info: Info) -> Self:
        return dataclasses.replace(self, ridge=info["ridge"], sharpness=info.get("sharpness", self.sharpness))

    @property
    def _ridges(self) -> np.ndarray:
        return RIDGES if self.ridge is None else np.array([self.ridge], np.float32)

    def _must_hold_out(self, data: Data) -> bool:
        """A row that is left out still has its group in the fit, so with many groups, hold out whole ones."""
        return self.chooses and data.validation is None and _alone(data).mean() < 0.5

    def pose(self, key: PRNGKeyArray, data: Data) -> Problem | None:
        """The dual form, if it is the smaller one."""
        most = {None: self.hidden, "linear": min(math.prod(data.shape), MOST_EXACT_ROWS)}
        if len(data) > most.get(self.kernel, MOST_EXACT_ROWS) or self._must_hold_out(data):
            return None
        layer = self._layer(key, data)
        kernel = _kernel_matrix(self.kernel, layer, flat_rows(data), self.gamma)
        return Problem((kernel, _targets(data), self._ridges), layer)

    @staticmethod
    def solve(arrays: tuple[Array, Array, Array], shared: None) -> tuple[solver.RidgePath, Array]:
        return solver.dual_ridge(*arrays)

    def conclude(self, key: PRNGKeyArray, data: Data, solved: Problem | None) -> tuple[PyTree, Info]:
        if self._must_hold_out(data):
            held = hold_out(data)
            info = {"ridge": _FALLBACK_RIDGE} if held.validation is None else self.fit(key, held)[1]
            return self.settled(info).fit(key, data)[0], info

        state = self._layer(key, data) if solved is None else solved.kept
        judged = _judged(data) if self.chooses and data.validation is None else np.arange(0)
        if solved is None:
            path, guesses = self._solve_primal(state, data, judged)
        else:
            path, guesses = solved.arrays[0], np.asarray(solved.arrays[1])[:, judged]
            path = path if self.kernel == "rbf" else _from_dual(self.kernel, state, flat_rows(data), path)
        counts = np.maximum(np.bincount(data.labels, minlength=len(data.classes)), 1)
        best, info, rarity = 0, {}, ((counts.mean() / counts) ** self.balance).astype(np.float32)
        if self.chooses:
            held = data.take(judged) if data.validation is None else data.validation.sample(_MOST_JUDGED_ROWS)
            if data.validation is not None:
                guesses = np.concatenate([path.predict(hidden) for hidden, _ in self._hidden(state, held)], 1)
            best = int(np.argmin([((each - _targets(held)) ** 2).mean() for each in guesses]))
            info = judge(guesses[best] * rarity, held.labels)
        weights, centre, intercept = jax.device_get(path)
        beta = weights[best] if "root" not in state else state.pop("root") @ weights[best]
        state |= {"beta": beta * rarity, "bias": (intercept - centre @ weights[best]) * rarity}
        return state, {"ridge": float(f"{self._ridges[best]:.3g}"), **info}

    def leave_one_out(self, key: PRNGKeyArray, data: Data) -> Float[np.ndarray, "n classes"]:
        """Each row's scores from a fit that left it out. `ridge` must be set."""
        if (problem := self.pose(key, data)) is not None:
            return np.asarray(self.solve(problem.arrays, None)[1][0])
        return self._solve_primal(self._layer(key, data), data, np.arange(len(data)))[1][0]

    def _layer(self, key: PRNGKeyArray, data: Data) -> dict[str, np.ndarray]:
        """The standardisation, and the random weights or the kernel's support rows."""
        state = standardization(data, self.standardize)
        if self.kernel is None:
            random = host_random(key)
            offsets = 0.5 * random.standard_normal(self.hidden, np.float32)
            weights = random.standard_normal((math.prod(data.shape), self.hidden), np.float32)
            return state | {"weights": weights, "offsets": offsets}
        is_large = len(data) > MOST_EXACT_ROWS
        if self.kernel == "linear" and not (is_large and math.prod(data.shape) > MOST_EXACT_ROWS):
            return state
        support = support_rows(data.sample(self.hidden) if is_large else data, state)
        if not is_large:
            return state | {"support": support}
        own = kernel_between(self.kernel, support, support, self.gamma)
        return state | {"support": support, "root": np.asarray(kernel_root(own))}

    def _hidden(self, state: PyTree, data: Data) -> Iterator[tuple[Array, np.ndarray]]:
        state = jax.device_put(state)
        for part in in_parts(data):
            yield _hidden_layer(self.kernel, state, flat_rows(part), self.gamma), _targets(part)

    def _solve_primal(
        self, state: PyTree, data: Data, judged: np.ndarray
    ) -> tuple[solver.RidgePath, np.ndarray]:
        """Sums over batches, so memory does not grow with the rows. The `judged` ones are also left out."""
        shift = next(self._hidden(state, data.sample(256)))[0].mean(0)
        each = (solver.moments(hidden - shift[None], truth) for hidden, truth in self._hidden(state, data))
        path, whitening = solver.primal_ridge(reduce(partial(jax.tree.map, jnp.add), each), self._ridges)
        path = path._replace(centre=path.centre + shift)
        if not len(judged):
            return path, np.zeros(0)
        batches = self._hidden(state, data.take(judged))
        return path, np.concatenate([solver.primal_leave_one_out(path, whitening, *b) for b in batches], 1)

    def apply(self, state: PyTree, x: Float[Array, "n ..."]) -> Float[Array, "n classes"]:
        hidden = _hidden_layer(self.kernel, state, x.reshape(len(x), -1), self.gamma)
        return solver.exact_matmul(hidden, state["beta"]) + state["bias"][None]

    def cost(self, shape: Shape, count: int) -> Cost:
        width = count if self.kernel and count <= MOST_EXACT_ROWS else self.hidden
        order = min(count, width)
        return Cost(_EIGH_COST * order**3 + 2 * count * width * order, 2000 * width)


def _alone(data: Data) -> np.ndarray:
    _, group_of, sizes = np.unique(data.groups, return_inverse=True, return_counts=True)
    return sizes[group_of] == 1


def _judged(data: Data) -> np.ndarray:
    """The rows whose leave-one-out error chooses the ridge."""
    alone = np.flatnonzero(_alone(data))
    return alone[:: -(-len(alone) // _MOST_JUDGED_ROWS)]


def _targets(data: Data) -> Float[np.ndarray, "n classes"]:
    return np.eye(len(data.classes), dtype=np.float32)[data.labels]


@partial(jax.jit, static_argnums=0)
def _hidden_layer(kernel: str | None, state: PyTree, x: Array, gamma: float) -> Float[Array, "n hidden"]:
    x = standardized(state, x)
    if kernel is None:
        return jax.nn.relu(solver.exact_matmul(x, state["weights"]) + state["offsets"][None])
    hidden = kernel_between(kernel, x, state["support"], gamma) if "support" in state else x
    return solver.exact_matmul(hidden, state["root"]) if "root" in state else hidden


@partial(jax.jit, static_argnums=0)
def _kernel_matrix(kernel: str | None, state: PyTree, x: Array, gamma: float) -> Float[Array, "n n"]:
    hidden = _hidden_layer(kernel, state, x, gamma)
    if kernel == "rbf":
        return hidden
    hidden -= hidden.mean(0, keepdims=True)
    return solver.exact_matmul(hidden, hidden.T)


@partial(jax.jit, static_argnums=0)
def _from_dual(kernel: str | None, state: PyTree, x: Array, path: solver.RidgePath) -> solver.RidgePath:
    """Weights on the hidden units, from weights on the training rows."""
    hidden = _hidden_layer(kernel, state, x, 0)
    centre = hidden.mean(0)
    weights = solver.exact_matmul((hidden - centre[None]).T[None], path.weights)
    return solver.RidgePath(weights, centre, path.intercept)
