"""The extreme learning machine: fixed features, and output weights in closed form."""

import dataclasses
from collections.abc import Iterator
from functools import partial, reduce
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.data.splits import hold_out
from scenejax.errors import InputError
from scenejax.ops import ridge as solver
from scenejax.stages.base import Cost, Info, Shape
from scenejax.stages.checks import require_one_of, require_positive, require_whole
from scenejax.stages.registry import register
from scenejax.stages.solved import Solved
from scenejax.stages.trained import Diverged

RIDGES = np.logspace(-3, 2.5, 12).astype(np.float32)
MOST_KERNEL_ROWS = 16_000
MOST_FEATURES = 200_000
_FALLBACK_RIDGE = 1.0
_ROWS_PER_BATCH = 2048
_EIGH_COST = 30


@register("elm")
class ELM(Solved):
    """Ridge regression on one-hot labels, behind a random hidden layer or a kernel.

    Attributes:
        hidden: Random ReLU units, if there is no kernel.
        kernel: `None`, "rbf" or "linear".
        gamma: The RBF kernel is exp(−γ‖a − b‖²), on features scaled to a mean squared length of 1.
        ridge: The penalty, relative to the mean squared length of the hidden rows. `None` chooses it by
            squared error: on the validation view if there is one, else by leaving one out.
        standardize: Give each feature the same spread. Turn it off to keep the `weight` of each `Backbone`.
    """

    hidden: int = 4096
    kernel: str | None = None
    gamma: float = 0.5
    ridge: float | None = None
    standardize: bool = True

    def __post_init__(self) -> None:
        require_whole(self, "hidden", most=MOST_KERNEL_ROWS)
        require_one_of(self, "kernel", None, "rbf", "linear")
        require_positive(self, "gamma", *(() if self.ridge is None else ("ridge",)))

    @property
    def chooses(self) -> bool:
        return self.ridge is None

    def settled(self, info: Info) -> Self:
        return dataclasses.replace(self, ridge=info["ridge"])

    @property
    def _ridges(self) -> np.ndarray:
        return RIDGES if self.ridge is None else np.array([self.ridge], np.float32)

    def _must_hold_out(self, data: Data) -> bool:
        """A row that is left out still has its group in the fit, so with many groups, hold out whole ones."""
        return self.chooses and data.validation is None and _alone(data).mean() < 0.5

    def pose(self, key: PRNGKeyArray, data: Data) -> tuple[Array, np.ndarray, np.ndarray] | None:
        """The dual form, if it is the smaller one."""
        if (dimensions := int(np.prod(data.shape))) > MOST_FEATURES:
            raise InputError(f"The ELM got {dimensions} features; the most is {MOST_FEATURES}.")
        is_dual = self.kernel == "rbf" or len(data) <= (dimensions if self.kernel else self.hidden)
        if not is_dual or self._must_hold_out(data):
            return None
        x, targets = _rows_and_targets(data)
        return _kernel_matrix(self.kernel, self._layer(key, x), x, self.gamma), targets, self._ridges

    @staticmethod
    def solve(problem: tuple[Array, Array, Array], shared: None) -> tuple[solver.RidgePath, Array]:
        return solver.dual_ridge(*problem)

    def conclude(self, key: PRNGKeyArray, data: Data, solution: PyTree | None) -> tuple[PyTree, Info]:
        if self._must_hold_out(data):
            held = hold_out(data)
            info = {"ridge": _FALLBACK_RIDGE} if held.validation is None else self.fit(key, held)[1]
            return self.settled(info).fit(key, data)[0], info

        x, targets = _rows_and_targets(data)
        state, leave_out = self._layer(key, x), self.chooses and data.validation is None
        path, guesses = solution or self._solve_primal(state, x, targets, leave_out)
        if solution and self.kernel != "rbf":
            path = _from_dual(self.kernel, state, x, path)
        best, info = 0, {}
        if self.chooses:
            if data.validation is None:
                guesses, truth = np.asarray(guesses)[:, _alone(data)], targets[_alone(data)]
            else:
                rows, truth = _rows_and_targets(data.validation)
                guesses = np.concatenate(
                    [path.predict(part) for part, _ in self._hidden(state, rows, truth)], 1
                )
            best = ((guesses - truth) ** 2).mean((1, 2)).argmin()
            info = {"held_out_score": smoothed_accuracy(guesses[best], truth)}
        weights, centre, intercept = jax.device_get(path)
        state |= {"beta": weights[best], "bias": intercept - centre @ weights[best]}
        return state, {"ridge": float(f"{self._ridges[best]:.3g}"), **info}

    def _layer(self, key: PRNGKeyArray, x: Float[np.ndarray, "n d"]) -> dict[str, np.ndarray]:
        """The standardisation, and the random weights or the kernel's training rows."""
        mean = x.mean(0)
        centred = x - mean
        deviation = np.sqrt(np.einsum("nd,nd->d", centred, centred) / len(x))
        # The floor keeps nearly constant features from being blown up into noise.
        varies = deviation > 1e-6 * (np.abs(mean) + 1e-6)
        scale = varies / (deviation + 0.1 * deviation.sum() / max(varies.sum(), 1) + 1e-12)
        scale = scale if self.standardize else varies
        scale = (scale / (np.linalg.norm(deviation * scale) or 1)).astype(np.float32)
        state = {"mean": mean, "scale": scale}
        if self.kernel is None:
            random = np.random.default_rng(np.asarray(jax.random.key_data(key)))
            offsets = 0.5 * random.standard_normal(self.hidden, np.float32)
            weights = random.standard_normal((x.shape[1], self.hidden), np.float32)
            return state | {"weights": weights, "offsets": offsets}
        if self.kernel == "rbf":
            if len(x) > MOST_KERNEL_ROWS:
                raise InputError(f"An RBF ELM takes at most {MOST_KERNEL_ROWS} images. Use kernel=None.")
            return state | {"support": np.multiply(centred, scale, out=centred)}
        return state

    def _hidden(
        self, state: PyTree, x: np.ndarray, targets: np.ndarray
    ) -> Iterator[tuple[Array, np.ndarray]]:
        state = jax.device_put(state)
        for start in range(0, len(x), _ROWS_PER_BATCH):
            part = slice(start, start + _ROWS_PER_BATCH)
            yield _hidden_layer(self.kernel, state, x[part], self.gamma), targets[part]

    def _solve_primal(
        self, state: PyTree, x: np.ndarray, targets: np.ndarray, leave_out: bool
    ) -> tuple[solver.RidgePath, np.ndarray | None]:
        batches = partial(self._hidden, state, x, targets)
        shift = next(batches())[0].mean(0)
        each = (solver.moments(hidden - shift[None], truth) for hidden, truth in batches())
        path, whitening = solver.primal_ridge(reduce(partial(jax.tree.map, jnp.add), each), self._ridges)
        path = path._replace(centre=path.centre + shift)
        if not leave_out:
            return path, None
        return path, np.concatenate([solver.primal_leave_one_out(path, whitening, *b) for b in batches()], 1)

    def apply(self, state: PyTree, x: Float[Array, "n ..."]) -> Float[Array, "n classes"]:
        hidden = _hidden_layer(self.kernel, state, x.reshape(len(x), -1), self.gamma)
        return solver.exact_matmul(hidden, state["beta"]) + state["bias"][None]

    def cost(self, shape: Shape, count: int) -> Cost:
        width = count if self.kernel else self.hidden
        order = min(count, width)
        return Cost(_EIGH_COST * order**3 + 2 * count * width * order, 2000 * width)


def smoothed_accuracy(
    scores: Float[np.ndarray, "n classes"], targets: Float[np.ndarray, "n classes"]
) -> float:
    """Accuracy in which a near miss and a near hit each count about half, so it ranks well on few images."""
    margins = (scores * targets).sum(1) - np.where(targets > 0, -np.inf, scores).max(1)
    return float(np.mean(1 + np.tanh(4 * margins / (np.abs(margins).mean() + 1e-12))) / 2)


def _alone(data: Data) -> np.ndarray:
    _, group_of, sizes = np.unique(data.groups, return_inverse=True, return_counts=True)
    return sizes[group_of] == 1


def _rows_and_targets(data: Data) -> tuple[Float[np.ndarray, "n d"], Float[np.ndarray, "n classes"]]:
    x = data.array().reshape(len(data), -1).astype(np.float32, copy=False)
    if not np.isfinite(x).all():
        raise Diverged("The features that reach the ELM are not all finite.")
    return x, np.eye(len(data.classes), dtype=np.float32)[data.labels]


@partial(jax.jit, static_argnums=0)
def _hidden_layer(kernel: str | None, state: PyTree, x: Array, gamma: float) -> Float[Array, "n hidden"]:
    x = (x - state["mean"][None]) * state["scale"][None]
    if kernel is None:
        return jax.nn.relu(solver.exact_matmul(x, state["weights"]) + state["offsets"][None])
    return solver.rbf_kernel(x, state["support"], gamma) if kernel == "rbf" else x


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
