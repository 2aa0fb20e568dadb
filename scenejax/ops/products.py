"""Matrix products: exact ones for solvers and image processing, and rounded ones for backbones."""

from itertools import pairwise

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from scenejax.ops.forms import uses_cpu_forms
from scenejax.runtime.threads import lacks_bfloat16

_LEAST_BLOCK, _MOST_BLOCKS = 512, 4


def exact_matmul(a: ArrayLike, b: ArrayLike) -> Array:
    """`a @ b` without the rounding of inputs that GPUs and TPUs do by default."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def exact_einsum(subscripts: str, *operands: ArrayLike) -> Array:
    """`jnp.einsum`, as exact as `exact_matmul`."""
    return jnp.einsum(subscripts, *operands, precision=lax.Precision.HIGHEST)


def rounded_matmul(x: Float[Array, "*batch n k"], matrix: Float[Array, "*batch k m"]) -> Array:
    """`x @ matrix`, with `x` rounded to the matrix's type, and summed in float32."""
    if matrix.dtype == jnp.bfloat16 and uses_cpu_forms() and lacks_bfloat16():
        # There, a product in bfloat16 has 0.6 times the speed of one in float32. XLA would drop a cast there
        # and back, and a model's answers would depend on the CPU.
        bits = jnp.finfo(matrix.dtype)
        return lax.reduce_precision(x, bits.nexp, bits.nmant) @ matrix.astype(jnp.float32)
    return jnp.matmul(x.astype(matrix.dtype), matrix, preferred_element_type=jnp.float32)


def blocks(length: int) -> list[slice]:
    """A few even parts of a matrix's side, for skipping the work that a triangle saves."""
    count = np.clip(length // _LEAST_BLOCK, 1, _MOST_BLOCKS)
    return [slice(*ends) for ends in pairwise(np.arange(count + 1) * length // count)]


def gram(rows: Float[Array, "n d"]) -> Float[Array, "n n"]:
    """`rows @ rows.T`. The blocks above the diagonal are copied from those below."""
    parts = [rows[part] for part in blocks(len(rows))]
    lower = [[exact_matmul(a, b.T) for b in parts[: i + 1]] for i, a in enumerate(parts)]
    return jnp.block([[*row, *(below[i].T for below in lower[i + 1 :])] for i, row in enumerate(lower)])
