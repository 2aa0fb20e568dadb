"""Ridge regression with an intercept, for many ridge values from one eigendecomposition.

It minimises ‖Hβ + b − T‖² + λ‖β‖². Ridges are relative: λ = ridge × trace(HᵀH) / n with H centred, so that
one value suits features of any scale, in the primal and the dual form alike.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float

# Below this share of the largest eigenvalue, float32 eigenvalues are rounding noise.
NOISE_FLOOR = 1e-6


def exact_matmul(a: ArrayLike, b: ArrayLike) -> Array:
    """`a @ b` without the rounding of inputs that GPUs and TPUs do by default."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


class RidgePath(NamedTuple):
    """The solution for each ridge. A row `h` is predicted as `(h − centre) @ weights[r] + intercept`.

    In the dual form, `h` is a row of the kernel against the training rows.
    """

    weights: Float[Array, "ridges d classes"]
    centre: Float[Array, " d"]
    intercept: Float[Array, " classes"]

    def predict(self, rows: Float[Array, "m d"]) -> Float[Array, "ridges m classes"]:
        predictions = exact_matmul((rows - self.centre[None])[None], self.weights)
        return predictions + self.intercept[None, None]


class Moments(NamedTuple):
    """Sums over rows, which add up from batch to batch. Rows should be roughly centred, for precision."""

    rows: Float[Array, ""]
    features: Float[Array, " d"]
    targets: Float[Array, " classes"]
    gram: Float[Array, "d d"]
    cross: Float[Array, "d classes"]


class Whitening(NamedTuple):
    """A row's leverage for ridge `r` is `1/rows + Σ ((h − centre) @ basis)² × inverse[r]`."""

    basis: Float[Array, "d d"]
    inverse: Float[Array, "ridges d"]
    rows: Float[Array, ""]


def _solve(matrix: Array, right: Array, ridges: Array, count: Array | int) -> tuple[Array, Array, Array]:
    values, basis = jnp.linalg.eigh(matrix)
    values = jnp.maximum(values, 0)
    penalties = jnp.maximum(ridges * values.sum() / count, NOISE_FLOOR * values[-1] + 1e-12)
    inverse = 1 / (values[None] + penalties[:, None])
    shrunk = inverse.T[:, :, None] * exact_matmul(basis.T, right)[:, None]
    weights = exact_matmul(basis, shrunk.reshape(len(basis), -1)).reshape(shrunk.shape)
    return weights.transpose(1, 0, 2), basis, inverse


@jax.jit
def dual_ridge(
    kernel: Float[Array, "n n"], targets: Float[Array, "n classes"], ridges: Float[Array, " ridges"]
) -> tuple[RidgePath, Float[Array, "ridges n classes"]]:
    """Solves from the kernel HHᵀ. Also gives each row's prediction by a fit that left the row out."""
    n = len(kernel)
    centre, intercept = kernel.mean(0), targets.mean(0)
    centred = kernel - centre[None] - centre[:, None] + centre.mean()
    weights, basis, inverse = _solve(centred, targets - intercept[None], ridges, n)
    # The intercept owns the constant direction: take it out of the weights and of the inverse's diagonal.
    weights -= weights.mean(1, keepdims=True)
    diagonal = exact_matmul(inverse, ((basis - basis.mean(0, keepdims=True)) ** 2).T)
    return RidgePath(weights, centre, intercept), targets[None] - weights / diagonal[..., None]


@jax.jit
def moments(features: Float[Array, "m d"], targets: Float[Array, "m classes"]) -> Moments:
    """The sums of one batch."""
    products = exact_matmul(features.T, features), exact_matmul(features.T, targets)
    return Moments(jnp.float32(len(features)), features.sum(0), targets.sum(0), *products)


@jax.jit
def primal_ridge(sums: Moments, ridges: Float[Array, " ridges"]) -> tuple[RidgePath, Whitening]:
    """Solves from HᵀH, whose size does not grow with the number of rows."""
    centre, intercept = sums.features / sums.rows, sums.targets / sums.rows
    gram = sums.gram - jnp.outer(sums.features, centre)
    weights, basis, inverse = _solve(gram, sums.cross - jnp.outer(centre, sums.targets), ridges, sums.rows)
    return RidgePath(weights, centre, intercept), Whitening(basis, inverse, sums.rows)


@jax.jit
def primal_leave_one_out(
    path: RidgePath, whitening: Whitening, features: Float[Array, "m d"], targets: Float[Array, "m classes"]
) -> Float[Array, "ridges m classes"]:
    """For some of the training rows: each one's prediction by a fit that left it out."""
    rotated = exact_matmul(features - path.centre[None], whitening.basis)
    leverage = 1 / whitening.rows + exact_matmul(whitening.inverse, (rotated**2).T)
    return targets[None] - (targets[None] - path.predict(features)) / (1 - leverage[..., None])
