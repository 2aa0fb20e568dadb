"""Choosing the images that are most worth labelling."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.ops.kernels import kernel_among, rbf_kernel
from scenejax.runtime.batching import padded_length
from scenejax.runtime.seeding import host_random
from scenejax.stages.features import standardization, support_rows

MOST_CHOSEN = 2000
_CANDIDATES, _CANDIDATES_A_CLASS, _MOST_COMPARED = 2048, 40, 6000
_GAMMA = 1.0
# Even an image that the model is sure of counts this much, since the model may be wrong.
_LEAST_WORTH = 0.05


def open_rows(key: PRNGKeyArray, data: Data, is_taken: Bool[np.ndarray, " n"]) -> Int[np.ndarray, " open"]:
    """One row of each group that has no taken row, in a random order that more labels do not change."""
    order, group_of = host_random(key).permutation(len(data)), np.unique(data.groups, return_inverse=True)[1]
    order = order[~np.isin(group_of[order], group_of[is_taken])]
    return order[np.sort(np.unique(group_of[order], return_index=True)[1])]


def candidates(rows: Int[np.ndarray, " open"], count: int, classes: int) -> Int[np.ndarray, " candidates"]:
    """A sample stands for a large pool, so that no matrix grows with the pool's square."""
    return rows[: max(_CANDIDATES, 2 * count, min(_CANDIDATES_A_CLASS * classes, _MOST_COMPARED))]


def worth(probabilities: Float[np.ndarray, "n classes"]) -> Float[np.ndarray, " n"]:
    """More where the two likeliest classes are close."""
    second, first = np.sort(probabilities, 1)[:, -2:].T
    return _LEAST_WORTH + 1 - (first - second)


def cover(features: Data, taken: Data, weights: Float[np.ndarray, " n"], count: int) -> Int[np.ndarray, " m"]:
    """The rows that, one by one, bring the most weight close to a chosen or `taken` row.

    This is MaxHerding (Bae et al. 2024), weighted by uncertainty as in Bae et al. 2025.
    """
    state, padding = standardization(features, False), (0, padded_length(len(features)) - len(features))
    rows = np.pad(support_rows(features, state), [padding, (0, 0)])
    covered = np.zeros(len(rows), np.float32)
    if len(taken := taken.sample(_MOST_COMPARED)):
        repeated = np.resize(np.arange(len(taken)), max(padded_length(len(taken)), 256))
        covered = _nearest(rows, support_rows(taken.take(repeated), state))
    count, is_open = min(count, len(features)), np.arange(len(rows)) < len(features)
    weights = np.pad(weights, padding).astype(np.float32)
    return np.asarray(_herd(kernel_among("rbf", rows, _GAMMA), covered, weights, is_open, count))[:count]


@jax.jit
def _nearest(rows: Float[Array, "n d"], others: Float[Array, "m d"]) -> Float[Array, " n"]:
    return rbf_kernel(rows, others, _GAMMA).max(1)


@jax.jit
def _herd(
    kernel: Float[Array, "n n"],
    covered: Float[Array, " n"],
    weights: Float[Array, " n"],
    is_open: Bool[Array, " n"],
    count: int | Array,
) -> Int[Array, " n"]:
    def choose(step: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        chosen, covered, is_open = state
        gains = (jnp.maximum(kernel - covered[None], 0) * weights[None]).sum(1)
        best = jnp.where(is_open, gains, -1).argmax()
        return chosen.at[step].set(best), jnp.maximum(covered, kernel[best]), is_open.at[best].set(False)

    return lax.fori_loop(0, count, choose, (jnp.zeros(len(kernel), jnp.int32), covered, is_open))[0]
