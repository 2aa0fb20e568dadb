"""Running a function of rows on pieces that stay in a CPU's cache."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, PyTree

from scenejax.ops.forms import uses_cpu_forms


def in_pieces(function: Callable[[Array], PyTree], rows: Array, size: int) -> PyTree:
    """`function(rows)`, for a function that treats each row alone. Only a CPU gains from pieces.

    `lax.map(batch_size=)` does not serve: it takes a function of one row, and compiles the last piece apart.
    """
    count = len(rows)
    pieces = -(-count // size)
    if pieces <= 1 or not uses_cpu_forms():
        return function(rows)
    padded = jnp.pad(rows, [(0, pieces * size - count)] + [(0, 0)] * (rows.ndim - 1))
    outputs = lax.map(function, padded.reshape(pieces, size, *rows.shape[1:]))
    return jax.tree.map(lambda out: out.reshape(pieces * size, *out.shape[2:])[:count], outputs)
