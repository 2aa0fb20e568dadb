"""Ridge regression with an intercept, and the choice of its ridge by held-out squared error.

It minimises ‖Hβ + b − T‖² + λ‖β‖². Ridges are relative: λ = ridge × trace(HᵀH) / n with H centred, so that
one value suits features of any scale, in the primal and the dual form alike.

Each ridge that is tried costs a Cholesky factorisation. Walking downhill takes about four, which together are
several times quicker than the one eigendecomposition that would give them all.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, Float, Int

from scenejax.ops.products import blocks, exact_matmul, gram

# A smaller share of the trace is lost to rounding in float32.
_LEAST_PENALTY = 1e-7
# It suits most features. Only held-out evidence moves a fit away from it.
DEFAULT_RIDGE = 0.1


class Ridge(NamedTuple):
    """A row `h` is predicted as `(h − centre) @ weights + intercept`.

    In the dual form, `h` is a row of the kernel against the training rows.
    """

    weights: Float[Array, "d classes"]
    centre: Float[Array, " d"]
    intercept: Float[Array, " classes"]

    def predict(self, rows: Float[Array, "m d"]) -> Float[Array, "m classes"]:
        return exact_matmul(rows - self.centre[None], self.weights) + self.intercept[None]


class Unseen(NamedTuple):
    """Other rows, which judge a fit."""

    rows: Any
    targets: Any


class LeftOut(NamedTuple):
    """Training rows, each of which judges a fit that left it out. The dual form takes their numbers."""

    rows: Any
    targets: Any


class Folds(NamedTuple):
    """As `LeftOut`, but a row is left out with its whole fold. Only the dual form takes it."""

    rows: Any
    targets: Any
    fold_of: Any  # for every training row


Judge = Unseen | LeftOut | Folds | None


class Chosen(NamedTuple):
    """The best ridge's place in the list, its fit, and its predictions for the judge's rows."""

    place: Int[Array, ""]
    fit: Ridge
    guesses: Float[Array, "m classes"] | None


class Moments(NamedTuple):
    """Sums over rows, which add up from batch to batch. Rows should be roughly centred, for precision."""

    rows: Float[Array, ""]
    features: Float[Array, " d"]
    targets: Float[Array, " classes"]
    gram: Float[Array, "d d"]
    cross: Float[Array, "d classes"]


def _factor(matrix: Array, trace: Array, share: Array) -> tuple[Float[Array, "d d"], Float[Array, ""]]:
    """L with LLᵀ = matrix + λI, and λ. That is `share` of the trace, or more if rounding defeats it."""

    def attempt(state: tuple[Array, Array]) -> tuple[Array, Array]:
        penalty = 10 * state[1]
        return lax.linalg.cholesky(matrix + penalty * jnp.eye(len(matrix)), symmetrize_input=False), penalty

    def has_failed(state: tuple[Array, Array]) -> Array:
        return ~jnp.isfinite(state[0][-1, -1]) & (state[1] < trace + 1)

    wanted = jnp.maximum(share, _LEAST_PENALTY) * trace + 1e-12
    return lax.while_loop(has_failed, attempt, (jnp.full_like(matrix, jnp.nan), wanted / 10))


def _downhill(solve: Callable[[Array], tuple[Ridge, Array | None]], ridges: Array, judge: Judge) -> Chosen:
    """From the default ridge, walks to smaller ones or else to larger ones, for as long as the error falls.

    A Gaussian prior on the number of steps keeps a few judged rows from leading it far.
    """
    if judge is None or len(ridges) == 1:
        return Chosen(jnp.int32(0), *solve(ridges[0]))
    start = jnp.abs(jnp.log(ridges / DEFAULT_RIDGE)).argmin().astype(jnp.int32)

    def try_next(state: tuple[Array, Array, Chosen]) -> tuple[Array, Array, Chosen]:
        place, least, best = state
        fit, guesses = solve(ridges[place])
        error = jnp.square(guesses - judge.targets).mean() * jnp.exp(
            (place - start) ** 2 / len(judge.targets)
        )
        is_better = (error < least) | (place == start)
        best = jax.tree.map(lambda *both: jnp.where(is_better, *both), Chosen(place, fit, guesses), best)
        onward = jnp.where(is_better, jnp.where(place > start, place + 1, place - 1), -1)
        turns_round = (onward < 0) & (best.place == start) & (place <= start)
        return jnp.where(turns_round, start + 1, onward), jnp.minimum(error, least), best

    nothing = jax.tree.map(jnp.zeros_like, Chosen(jnp.int32(0), *jax.eval_shape(solve, ridges[0])))
    first = start, jnp.float32(jnp.inf), nothing
    return lax.while_loop(lambda state: (state[0] >= 0) & (state[0] < len(ridges)), try_next, first)[2]


def _inverse_diagonal(lower: Float[Array, "n n"]) -> Float[Array, " n"]:
    """Of LLᵀ: the squared length of each column of L⁻¹."""

    def of(part: slice) -> Array:
        below = lower[part.start :, part.start :]
        return (solve_triangular(below, jnp.eye(len(below), part.stop - part.start), lower=True) ** 2).sum(0)

    return jnp.concatenate([of(part) for part in blocks(len(lower))])


@jax.jit
def dual_ridge(
    kernel: Float[Array, "n n"],
    targets: Float[Array, "n classes"],
    ridges: Float[Array, " ridges"],
    judge: Judge = None,
) -> Chosen:
    """Solves from the kernel HHᵀ. `ridges` rise; without a judge, the first is taken."""
    chex.assert_shape(kernel, (len(targets), len(targets)))
    n, centre, intercept = len(kernel), kernel.mean(0), targets.mean(0)
    trace = jnp.maximum(jnp.trace(kernel) - centre.sum(), 0)
    # The intercept owns the constant direction. A typical eigenvalue there keeps the matrix well conditioned.
    lifted = kernel - centre[None] - centre[:, None] + (centre.mean() + trace / n**2)

    def solve(ridge: Array) -> tuple[Ridge, Array | None]:
        lower, penalty = _factor(lifted, trace, ridge / n)
        weights = cho_solve((lower, True), targets - intercept[None])
        fit = Ridge(weights - weights.mean(0, keepdims=True), centre, intercept)
        if judge is None or isinstance(judge, Unseen):
            return fit, None if judge is None else fit.predict(judge.rows)
        # A fold's held-out residuals are its weights, divided by its own block of the inverse.
        constant = 1 / (trace + n * penalty)
        if isinstance(judge, LeftOut):
            residuals = fit.weights / (_inverse_diagonal(lower) - constant)[:, None]
        else:
            inverse = cho_solve((lower, True), jnp.eye(n)) - constant
            own_blocks = jnp.where(judge.fold_of[:, None] == judge.fold_of[None], inverse, 0)
            residuals = cho_solve((lax.linalg.cholesky(own_blocks), True), fit.weights)
        return fit, (targets - residuals)[judge.rows]

    return _downhill(solve, ridges, judge)


@jax.jit
def moments(features: Float[Array, "m d"], targets: Float[Array, "m classes"]) -> Moments:
    """The sums of one batch."""
    columns = lax.optimization_barrier(features.T)
    products = gram(columns), exact_matmul(columns, targets)
    return Moments(jnp.float32(len(features)), features.sum(0), targets.sum(0), *products)


@jax.jit
def primal_ridge(sums: Moments, ridges: Float[Array, " ridges"], judge: Judge = None) -> Chosen:
    """As `dual_ridge`, from HᵀH, whose size does not grow with the number of rows."""
    centre, intercept = sums.features / sums.rows, sums.targets / sums.rows
    centred = sums.gram - jnp.outer(sums.features, centre)

    def solve(ridge: Array) -> tuple[Ridge, Array | None]:
        lower, _ = _factor(centred, jnp.maximum(jnp.trace(centred), 0), ridge / sums.rows)
        fit = Ridge(cho_solve((lower, True), sums.cross - jnp.outer(centre, sums.targets)), centre, intercept)
        if not isinstance(judge, LeftOut):
            return fit, None if judge is None else fit.predict(judge.rows)
        whitened = solve_triangular(lower, (judge.rows - centre[None]).T, lower=True)
        leverage = 1 / sums.rows + (whitened**2).sum(0)
        return fit, judge.targets - (judge.targets - fit.predict(judge.rows)) / (1 - leverage[:, None])

    return _downhill(solve, ridges, judge)
