"""Kernels between rows, and the explicit features that stand for one."""

from functools import partial

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from scenejax.ops.pieces import in_pieces
from scenejax.ops.products import exact_matmul, gram

# Below this share of the largest eigenvalue, float32 eigenvalues are rounding noise.
_NOISE_FLOOR = 1e-6


def rbf_kernel(a: Float[Array, "m d"], b: Float[Array, "n d"], gamma: float | Array) -> Float[Array, "m n"]:
    """exp(−γ‖a − b‖²) for each pair of rows."""
    return _rbf_from_products(a, b, exact_matmul(a, b.T), gamma)


def _rbf_from_products(a: Array, b: Array, products: Float[Array, "m n"], gamma: float | Array) -> Array:
    distances = (a**2).sum(1)[:, None] + (b**2).sum(1)[None] - 2 * products
    return jnp.exp(-gamma * jnp.maximum(distances, 0))


def intersection_kernel(a: Float[Array, "m d"], b: Float[Array, "n d"]) -> Float[Array, "m n"]:
    """Σ min(aᵢ, bᵢ) for each pair of histograms."""

    def against(some: Array) -> Array:
        return in_pieces(lambda few: jnp.minimum(few[:, None], some[None]).sum(2), a, 4).T

    return in_pieces(against, b, 16).T


@partial(jax.jit, static_argnums=0)
def kernel_between(
    kernel: str, a: Float[Array, "m d"], b: Float[Array, "n d"], gamma: float
) -> Float[Array, "m n"]:
    """The "linear", "rbf" or "intersection" kernel. Only "rbf" reads `gamma`."""
    chex.assert_shape([a, b], (None, a.shape[-1]))
    if kernel == "linear":
        return exact_matmul(a, b.T)
    return rbf_kernel(a, b, gamma) if kernel == "rbf" else intersection_kernel(a, b)


@partial(jax.jit, static_argnums=0)
def kernel_among(kernel: str, rows: Float[Array, "n d"], gamma: float) -> Float[Array, "n n"]:
    """`kernel_between` the rows and themselves. Its symmetry saves some of the products."""
    if kernel == "intersection":
        return intersection_kernel(rows, rows)
    return gram(rows) if kernel == "linear" else _rbf_from_products(rows, rows, gram(rows), gamma)


@jax.jit
def kernel_root(kernel: Float[Array, "m m"]) -> Float[Array, "m m"]:
    """Nyström's map R: the rows of `k(x, support) @ R` have the kernel as their inner product.

    That is exact on the support rows, whose own kernel matrix this takes, and approximate elsewhere.
    """
    values, basis = jnp.linalg.eigh(kernel)
    usable = values > _NOISE_FLOOR * values[-1]
    return basis * jnp.where(usable, jax.lax.rsqrt(jnp.where(usable, values, 1)), 0)[None]
