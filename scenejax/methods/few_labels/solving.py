"""The closed forms behind `FewLabelELM`. Rows that only pad an array are zero, and have no effect.

A hidden row h gets the logits  trust × text + hᵀβ + shift.  β is the sum of two ridge regressions: one on
the labels, and one on everyone's current probabilities.
"""

from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, Bool, Float, Int

from scenejax.ops.pieces import in_pieces
from scenejax.ops.products import exact_matmul, gram

# How far the names may be trusted, and how likely each is before any label is seen.
_TRUSTS = np.array([0, 0.125, 0.25, 0.5, 1], np.float32)
_TRUST_PRIOR = np.array([0.1, 0.02, 0.03, 0.1, 0.75], np.float32)
_WRONG_LABELS = 0.002
# The labels' fit undoes this share of what the names say, so that it mends a misleading name nearby.
_UNDONE = 0.75
_LABEL_RIDGE, _LABEL_GAIN = 0.1, 6
_REAL_LABEL_WEIGHT = 5
_SHIFT_STEPS = 3
# Added to each class's share of the pool, where 1 is an equal share. It bounds the lift of an absent class.
_SHARE_FLOOR = 0.3
_ROWS_AT_ONCE = 1024


class Labels(NamedTuple):
    """Some labelled rows of the pool. Padding has targets of zero."""

    rows: Int[np.ndarray, " labels"]
    targets: Float[np.ndarray, "labels classes"]
    fold_of: Int[np.ndarray, " labels"]


class FromLabels(NamedTuple):
    """`held_out` has each labelled row's logits from a fit without its fold."""

    trust: Float[Array, ""]
    beta: Float[Array, "hidden classes"]
    held_out: Float[Array, "labels classes"]


class FromPool(NamedTuple):
    beta: Float[Array, "hidden classes"]
    shift: Float[Array, " classes"]


def _inverse_root(matrix: Float[Array, "m m"], penalty: Array | float) -> Float[Array, "m m"]:
    """R with RRᵀ = (matrix + penalty × I)⁻¹."""
    identity = jnp.eye(len(matrix))
    return solve_triangular(jnp.linalg.cholesky(matrix + penalty * identity), identity, lower=True).T


@jax.jit
def nystrom_map(kernel: Float[Array, "m m"]) -> Float[Array, "m m"]:
    """As `kernel_root`, and several times quicker, for a kernel whose diagonal is 1."""
    return _inverse_root(kernel, 2e-6 * len(kernel))


@jax.jit
def learn_labels(
    hidden: Float[Array, "labels hidden"],
    text: Float[Array, "labels classes"],
    labels: Labels,
    spread: Float[Array, ""],
) -> FromLabels:
    """Fits the labels, and weighs the names by how well they help to predict held-out ones.

    `spread` is the mean squared length of the pool's hidden rows, to which ridges are relative.
    """
    is_real, classes = jnp.any(labels.targets, 1, keepdims=True), text.shape[1]
    root = _inverse_root(gram(hidden), _LABEL_RIDGE * spread)
    inverse = gram(root)
    own_blocks = jnp.linalg.cholesky(jnp.where(labels.fold_of[:, None] == labels.fold_of[None], inverse, 0))

    def fit(trust: Array) -> tuple[Array, Array]:
        said = _UNDONE * jax.nn.softmax(trust * text) + (1 - _UNDONE) / classes
        left = _LABEL_GAIN * (labels.targets - said) * is_real
        weights = exact_matmul(inverse, left)
        return weights, trust * text + left - cho_solve((own_blocks, True), weights)

    def evidence(trust: Array) -> Array:
        right = (jax.nn.softmax(fit(trust)[1]) * labels.targets).sum(1)
        return jnp.log(right + _WRONG_LABELS / classes).sum(where=is_real[:, 0])

    trust = (jax.nn.softmax(lax.map(evidence, _TRUSTS) + np.log(_TRUST_PRIOR)) * _TRUSTS).sum()
    weights, held_out = fit(trust)
    return FromLabels(trust, exact_matmul(hidden.T, weights), held_out)


@partial(jax.jit, static_argnames="rounds")
def learn_pool(
    hidden: Float[Array, "n hidden"],
    start: Float[Array, "n classes"],
    targets: Float[Array, "n classes"],
    is_real: Bool[Array, " n"],
    penalty: Float[Array, ""] | float,
    gain: float,
    balance: float,
    rounds: int,
) -> FromPool:
    """In each round, every row's logits are `start` plus what a fit to all *other* rows predicts for it.

    Leaving a row out keeps it from confirming its own guess. A shift then lifts the classes that get few
    rows, by `balance` times the logarithm of their shortfall. It never forces equal shares.
    """
    chex.assert_equal_shape([start, targets])
    is_labelled, classes = targets.any(1, keepdims=True), start.shape[1]
    is_guessed = is_real[:, None] & ~is_labelled
    scale = jnp.sqrt(jnp.where(is_labelled, _REAL_LABEL_WEIGHT, 1.0))
    columns = lax.optimization_barrier((hidden * scale).T)
    root = _inverse_root(gram(columns), penalty)
    leverage = scale**2 * in_pieces(
        lambda rows: (exact_matmul(rows, root) ** 2).sum(1, keepdims=True), hidden, _ROWS_AT_ONCE
    )

    def shifted(logits: Array, _: Array, shift: Array) -> Array:
        # One row of each class is imagined, so that a tiny pool shifts little.
        counts = jax.nn.softmax(logits + shift[None]).sum(0, where=is_guessed) + 1
        wanted = -balance * jnp.log(counts / counts.mean() + _SHARE_FLOOR)
        return shift + (wanted - shift) / (1 + balance)

    def one_round(_: Array, state: tuple[Array, FromPool]) -> tuple[Array, FromPool]:
        logits, (_, shift) = state
        soft = jnp.where(is_labelled, targets, jax.nn.softmax(logits + shift[None]))
        soft -= soft.mean(0, where=is_real[:, None], keepdims=True)
        beta = exact_matmul(root, exact_matmul(root.T, exact_matmul(columns, soft * scale)))
        logits = start + gain * (exact_matmul(hidden, beta) - leverage * soft) / (1 - leverage)
        return logits, FromPool(gain * beta, lax.fori_loop(0, _SHIFT_STEPS, partial(shifted, logits), shift))

    nothing = FromPool(jnp.zeros((hidden.shape[1], classes)), jnp.zeros(classes))
    return lax.fori_loop(0, rounds, one_round, (start, nothing))[1]
