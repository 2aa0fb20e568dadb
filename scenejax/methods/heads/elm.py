"""The extreme learning machine: fixed features, and output weights in closed form."""

import dataclasses
import math
from functools import partial, reduce
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.data.splits import hold_out
from scenejax.methods.heads.ridge import (
    DEFAULT_RIDGE,
    Chosen,
    Folds,
    Judge,
    LeftOut,
    Moments,
    Ridge,
    Unseen,
    dual_ridge,
    moments,
    primal_ridge,
)
from scenejax.ops.kernels import kernel_among, kernel_between, kernel_root
from scenejax.ops.products import exact_matmul, gram
from scenejax.runtime.seeding import host_random
from scenejax.stages.base import Cost, Info, Shape
from scenejax.stages.features import (
    MOST_EXACT_ROWS,
    flat_rows,
    in_parts,
    standardization,
    standardized,
    support_rows,
)
from scenejax.stages.held_out import USUAL_INVERSE_TEMPERATURE, balanced_folds, groups_per_class, judge
from scenejax.stages.registry import register
from scenejax.stages.settings import require, require_one_of, require_positive, require_whole
from scenejax.stages.solved import Problem, Solved

RIDGES = np.logspace(-3, 2.5, 12).astype(np.float32)
_MOST_HIDDEN = 16_000
_MOST_JUDGED_ROWS = 4000
# With fewer groups in a class than this, leaving out single rows is biased against their class.
_FEW_GROUPS = 20
_WITHOUT_EVIDENCE = {
    "ridge": DEFAULT_RIDGE,
    "inverse_temperature": USUAL_INVERSE_TEMPERATURE,
    "held_out_score": 0.0,
}
_SOLVE_COST = 8


@register("elm")
class ELM(Solved):
    """Ridge regression on the targets, behind a random hidden layer or a kernel.

    With hidden rows H and targets T, β = (HᵀH + λI)⁻¹HᵀT. It maps `(n, ...)` to `(n, classes)` scores.

    >>> model = sj.fit(key, sj.ELM(kernel="rbf"), train)
    >>> model.scores(images).shape, model.is_calibrated
    ((4, 8), True)

    Attributes:
        hidden: Random ReLU units, if there is no kernel. Past 6,000 images, a kernel is approximated on this
            many of them (Nyström).
        kernel: `None`, "rbf" or "linear".
        gamma: The RBF kernel is exp(−γ‖a − b‖²), on features scaled to a mean squared length of 1.
        ridge: The penalty, relative to the mean squared length of the hidden rows. `None` starts at 0.1, and
            moves as far as the held-out squared error gives reason to: on the validation view if there is
            one, else on training images that are left out in turn.
        standardize: Give each feature the same spread. Turn it off to keep the `weight` of each `Backbone`.
        balance: Raises rare classes: each class's score is multiplied by its rarity to this power, up to 1.
        inverse_temperature: As in `Head`. A fit that chooses the ridge finds this too.
    """

    hidden: int = 4096
    kernel: str | None = None
    gamma: float = 0.5
    ridge: float | None = None
    standardize: bool = True
    balance: float = 0
    inverse_temperature: float | None = None

    def __post_init__(self) -> None:
        require_whole(self, "hidden", most=_MOST_HIDDEN)
        require_one_of(self, "kernel", None, "rbf", "linear")
        require(self, "balance", 0 <= self.balance <= 1, "from 0 to 1")
        require_positive(self, "gamma", *(() if self.ridge is None else ("ridge",)))

    @property
    def chooses(self) -> bool:
        return self.ridge is None

    def settled(self, info: Info) -> Self:
        return dataclasses.replace(
            self,
            ridge=info["ridge"],
            inverse_temperature=info.get("inverse_temperature", self.inverse_temperature),
        )

    @property
    def _ridges(self) -> np.ndarray:
        return RIDGES if self.ridge is None else np.array([self.ridge], np.float32)

    def _left_out(self, data: Data) -> LeftOut | Folds | None:
        """The training rows that choose the ridge, if no validation view does. There may be none."""
        if not self.chooses or data.validation is not None:
            return None
        _, group_of, sizes = np.unique(data.groups, return_inverse=True, return_counts=True)
        alone = np.flatnonzero(sizes[group_of] == 1)
        is_grouped = len(alone) < len(data) / 2
        # Folds need the kernel's whole inverse, which takes three times as long.
        if (is_grouped or groups_per_class(data) < _FEW_GROUPS) and len(data) <= MOST_EXACT_ROWS // 3:
            fold_of, is_scored = balanced_folds(data, len(data))
            return Folds(np.flatnonzero(is_scored), _targets(data)[is_scored], fold_of)
        # A row that is left out alone would still have its copies in the fit.
        rows = alone[:0] if is_grouped else alone[:: -(-len(alone) // _MOST_JUDGED_ROWS)]
        return LeftOut(rows, _targets(data.take(rows)))

    def pose(self, key: PRNGKeyArray, data: Data) -> Problem | None:
        """The dual form, if it is the smaller one or folds need it."""
        most = {None: self.hidden, "linear": min(math.prod(data.shape), MOST_EXACT_ROWS)}
        left_out = self._left_out(data)
        is_dual = isinstance(left_out, Folds) or len(data) <= most.get(self.kernel, MOST_EXACT_ROWS)
        if not is_dual or (left_out and not left_out.rows.size):
            return None
        layer, held = self._layer(key, data), self._held(data, left_out)
        others = None if held is None or left_out else flat_rows(held)
        if self.kernel == "rbf":
            kernel = kernel_among("rbf", layer["support"], self.gamma)
            unseen = None if others is None else _hidden_layer("rbf", layer, others, self.gamma)
        else:
            kernel, unseen = _hidden_products(self.kernel, layer, flat_rows(data), others)
        judges = left_out if held is None or left_out else Unseen(unseen, _targets(held))
        return Problem((kernel, _targets(data), self._ridges, judges), layer)

    @staticmethod
    def solve(arrays: tuple[Array, Array, Array, Judge], shared: None) -> Chosen:
        return dual_ridge(*arrays)

    def conclude(self, key: PRNGKeyArray, data: Data, solved: Problem | None) -> tuple[PyTree, Info]:
        left_out = self._left_out(data)
        if left_out and not left_out.rows.size:
            parts = hold_out(data)
            info = dict(_WITHOUT_EVIDENCE) if parts.validation is None else self.fit(key, parts)[1]
            return self.settled(info).fit(key, data)[0], info

        state = self._layer(key, data) if solved is None else solved.kept
        held = self._held(data, left_out)
        if solved is None:
            place, fit, guesses = self._solve_primal(state, data, held, LeftOut if left_out else Unseen)
        else:
            place, fit, guesses = solved.arrays
            fit = fit if self.kernel == "rbf" else _from_dual(self.kernel, state, flat_rows(data), fit)

        counts = np.maximum(sum(part.targets.sum(0, np.float64) for part in in_parts(data)), 1)
        rarity = ((counts.mean() / counts) ** self.balance).astype(np.float32)
        info = {} if held is None else judge(np.asarray(guesses) * rarity, held)
        weights, centre, intercept = jax.device_get(fit)
        beta = weights if "root" not in state else state.pop("root") @ weights
        state |= {"beta": beta * rarity, "bias": (intercept - centre @ weights) * rarity}
        return state, {"ridge": float(f"{self._ridges[int(place)]:.3g}"), **info}

    def _held(self, data: Data, left_out: LeftOut | Folds | None) -> Data | None:
        """The rows that choose the ridge: validation images, or training images to leave out."""
        if self.chooses and data.validation is not None:
            return data.validation.sample(_MOST_JUDGED_ROWS)
        return None if left_out is None else data.take(left_out.rows)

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
        own = kernel_among(self.kernel, support, self.gamma)
        return state | {"support": support, "root": np.asarray(kernel_root(own))}

    def _solve_primal(
        self, state: PyTree, data: Data, held: Data | None, kind: type[Unseen | LeftOut]
    ) -> Chosen:
        """It sums over batches, so memory does not grow with the rows."""
        state = jax.device_put(state)

        def hidden(part: Data) -> Array:
            rows = _hidden_layer(self.kernel, state, flat_rows(part), self.gamma)
            # Compiled as one program with a square kernel, this product is thirty times as slow on a CPU.
            return exact_matmul(rows, state["root"]) if "root" in state else rows

        shift = np.mean(np.asarray(hidden(data.sample(256))), 0, keepdims=True)
        each = (moments(hidden(part) - shift, _targets(part)) for part in in_parts(data))
        sums = reduce(_added, each)
        rows = held and np.concatenate([np.asarray(hidden(part)) - shift for part in in_parts(held)])
        chosen = primal_ridge(sums, self._ridges, None if held is None else kind(rows, _targets(held)))
        return chosen._replace(fit=chosen.fit._replace(centre=chosen.fit.centre + shift[0]))

    def apply(self, state: PyTree, x: Float[Array, "n ..."]) -> Float[Array, "n classes"]:
        hidden = _hidden_layer(self.kernel, state, x.reshape(len(x), -1), self.gamma)
        return exact_matmul(hidden, state["beta"]) + state["bias"][None]

    def cost(self, shape: Shape, count: int) -> Cost:
        width = count if self.kernel and count <= MOST_EXACT_ROWS else self.hidden
        order = min(count, width)
        return Cost(_SOLVE_COST * order**3 + 2 * count * width * order, 2000 * width)


def _targets(data: Data) -> Float[np.ndarray, "n classes"]:
    return data.targets - np.float32(data.task.offset)


@partial(jax.jit, static_argnums=0)
def _hidden_layer(kernel: str | None, state: PyTree, x: Array, gamma: float) -> Float[Array, "n hidden"]:
    x = standardized(state, x)
    if kernel is None:
        return jax.nn.relu(exact_matmul(x, state["weights"]) + state["offsets"][None])
    return kernel_between(kernel, x, state["support"], gamma) if "support" in state else x


@partial(jax.jit, static_argnums=0)
def _hidden_products(
    kernel: str | None, state: PyTree, x: Array, others: Array | None
) -> tuple[Float[Array, "n n"], Float[Array, "m n"] | None]:
    """Inner products among the centred hidden rows of `x`, and between those of `others` and them."""
    unseen = None if others is None else _hidden_layer(kernel, state, others, 0)
    hidden = _hidden_layer(kernel, state, x, 0)
    hidden -= (centre := hidden.mean(0, keepdims=True))
    return gram(hidden), None if unseen is None else exact_matmul(unseen - centre, hidden.T)


@partial(jax.jit, static_argnums=0)
def _from_dual(kernel: str | None, state: PyTree, x: Array, fit: Ridge) -> Ridge:
    """Weights on the hidden units, from weights on the training rows."""
    hidden = _hidden_layer(kernel, state, x, 0)
    centre = hidden.mean(0)
    return Ridge(exact_matmul(fit.weights.T, hidden - centre[None]).T, centre, fit.intercept)


@jax.jit
def _added(first: Moments, second: Moments) -> Moments:
    return jax.tree.map(jnp.add, first, second)
