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
from scenejax.stages.base import Cost, Info, Shape, Stage
from scenejax.stages.checks import require_one_of, require_positive, require_whole
from scenejax.stages.registry import register
from scenejax.stages.trained import Diverged

RIDGES = np.logspace(-3, 2.5, 12).astype(np.float32)
MOST_KERNEL_ROWS = 16_000
MOST_FEATURES = 200_000
_FALLBACK_RIDGE = 1.0
_ROWS_PER_BATCH = 2048
_EIGH_COST = 30


@register("elm")
class ELM(Stage):
    """Ridge regression on one-hot labels, behind a random hidden layer or a kernel.

    Attributes:
        hidden: Random ReLU units, if there is no kernel.
        kernel: `None`, "rbf" or "linear".
        gamma: The RBF kernel is exp(−γ‖a − b‖²), on features scaled to a mean squared length of 1.
        ridge: The penalty, relative to the mean squared length of the hidden rows. `None` chooses it by
            squared error: on the validation view if there is one, else by leaving one out.
    """

    hidden: int = 4096
    kernel: str | None = None
    gamma: float = 0.5
    ridge: float | None = None

    def __post_init__(self) -> None:
        require_whole(self, "hidden", most=MOST_KERNEL_ROWS)
        require_one_of(self, "kernel", None, "rbf", "linear")
        require_positive(self, "gamma", *(() if self.ridge is None else ("ridge",)))

    @property
    def chooses(self) -> bool:
        return self.ridge is None

    def settled(self, info: Info) -> Self:
        return dataclasses.replace(self, ridge=info["ridge"])

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        if (dimensions := int(np.prod(data.shape))) > MOST_FEATURES:
            raise InputError(
                f"The ELM got {dimensions} features; the most is {MOST_FEATURES}. Extract fewer."
            )
        data = data.cached()
        _, group_of, sizes = np.unique(data.groups, return_inverse=True, return_counts=True)
        alone = sizes[group_of] == 1
        if self.chooses and data.validation is None and alone.mean() < 0.5:
            # A row that is left out still has its group in the fit, so hold out whole groups.
            held = hold_out(data)
            info = {"ridge": _FALLBACK_RIDGE} if held.validation is None else self.fit(key, held)[1]
            return self.settled(info).fit(key, data)[0], info

        ridges = RIDGES if self.ridge is None else np.array([self.ridge], np.float32)
        x, targets = _rows_and_targets(data)
        state = self._layer(key, x)
        path, left_out = self._solve(state, x, targets, ridges, self.chooses and data.validation is None)
        if data.validation is not None and self.chooses:
            rows, truth = _rows_and_targets(data.validation)
            guesses = np.concatenate([path.predict(part) for part, _ in self._hidden(state, rows, truth)], 1)
            best = ((guesses - truth) ** 2).mean((1, 2)).argmin()
        else:
            best = 0 if left_out is None else ((left_out - targets)[:, alone] ** 2).mean((1, 2)).argmin()
        weights, centre, intercept = jax.device_get(path)
        state |= {"beta": weights[best], "bias": intercept - centre @ weights[best]}
        return state, {"ridge": float(f"{ridges[best]:.3g}")}

    def _layer(self, key: PRNGKeyArray, x: Float[np.ndarray, "n d"]) -> dict[str, np.ndarray]:
        """The standardisation, and the random weights or the kernel's training rows."""
        mean, deviation = x.mean(0), x.std(0)
        # The floor keeps nearly constant features from being blown up into noise.
        varies = deviation > 1e-6 * (np.abs(mean) + 1e-6)
        scale = varies / (deviation + 0.1 * deviation.sum() / max(varies.sum(), 1) + 1e-12)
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
            return state | {"support": (x - mean) * scale}
        return state

    def _hidden(
        self, state: PyTree, x: np.ndarray, targets: np.ndarray
    ) -> Iterator[tuple[Array, np.ndarray]]:
        state = jax.device_put(state)
        for start in range(0, len(x), _ROWS_PER_BATCH):
            part = slice(start, start + _ROWS_PER_BATCH)
            yield _hidden_layer(self.kernel, state, x[part], self.gamma), targets[part]

    def _solve(
        self, state: PyTree, x: np.ndarray, targets: np.ndarray, ridges: np.ndarray, leave_out: bool
    ) -> tuple[solver.RidgePath, np.ndarray | None]:
        """Solves in the primal or the dual form, whichever is smaller."""
        if self.kernel == "rbf" or len(x) <= (x.shape[1] if self.kernel else self.hidden):
            path, left_out = _solve_dual(self.kernel, state, x, self.gamma, targets, ridges)
            return path, np.asarray(left_out) if leave_out else None
        batches = partial(self._hidden, state, x, targets)
        shift = next(batches())[0].mean(0)
        each = (solver.moments(hidden - shift[None], truth) for hidden, truth in batches())
        path, whitening = solver.primal_ridge(reduce(partial(jax.tree.map, jnp.add), each), ridges)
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
def _solve_dual(
    kernel: str | None, state: PyTree, x: Array, gamma: float, targets: Array, ridges: Array
) -> tuple[solver.RidgePath, Array]:
    hidden = _hidden_layer(kernel, state, x, gamma)
    if kernel == "rbf":
        return solver.dual_ridge(hidden, targets, ridges)
    centre = hidden.mean(0)
    hidden -= centre[None]
    path, left_out = solver.dual_ridge(solver.exact_matmul(hidden, hidden.T), targets, ridges)
    return solver.RidgePath(
        solver.exact_matmul(hidden.T[None], path.weights), centre, path.intercept
    ), left_out
