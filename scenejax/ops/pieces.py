"""Running a function of rows on pieces that stay in a CPU's cache."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, PyTree


def in_pieces(function: Callable[[Array], PyTree], rows: Array, size: int) -> PyTree:
    """`function(rows)`, for a function that treats each row alone. An accelerator gets all rows at once."""
    count = len(rows)
    pieces = -(-count // size)
    if pieces <= 1:
        return function(rows)

    def one_by_one() -> PyTree:
        padded = jnp.pad(rows, [(0, pieces * size - count)] + [(0, 0)] * (rows.ndim - 1))
        outputs = lax.map(function, padded.reshape(pieces, size, *rows.shape[1:]))
        return jax.tree.map(lambda out: out.reshape(pieces * size, *out.shape[2:])[:count], outputs)

    return lax.platform_dependent(cpu=one_by_one, default=lambda: function(rows))
