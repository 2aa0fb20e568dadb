"""Matrix products for solvers."""

from itertools import pairwise

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float

_LEAST_BLOCK, _MOST_BLOCKS = 512, 4


def exact_matmul(a: ArrayLike, b: ArrayLike) -> Array:
    """`a @ b` without the rounding of inputs that GPUs and TPUs do by default."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def blocks(length: int) -> list[slice]:
    """A few even parts of a matrix's side, for skipping the work that a triangle saves."""
    count = np.clip(length // _LEAST_BLOCK, 1, _MOST_BLOCKS)
    return [slice(*ends) for ends in pairwise(np.arange(count + 1) * length // count)]


def gram(rows: Float[Array, "n d"]) -> Float[Array, "n n"]:
    """`rows @ rows.T`. The blocks above the diagonal are copied from those below."""
    parts = [rows[part] for part in blocks(len(rows))]
    lower = [[exact_matmul(a, b.T) for b in parts[: i + 1]] for i, a in enumerate(parts)]
    return jnp.block([[*row, *(below[i].T for below in lower[i + 1 :])] for i, row in enumerate(lower)])
