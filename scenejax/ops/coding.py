"""Codes other than the lasso's: a fixed number of atoms for each signal. A zero signal has a zero code."""

from collections.abc import Callable
from functools import partial

import chex
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from scenejax.ops.products import exact_matmul
from scenejax.ops.thresholding import Atoms, Codes, Signals

_DAMPING, _CG_STEPS = 1e-4, 200


def _spread(x: Signals, members: Int[Array, "n k"], values: Float[Array, "n k"], atoms: int) -> Codes:
    values = jnp.where((x != 0).any(1, keepdims=True), values, 0)
    return jnp.zeros((len(x), atoms)).at[jnp.arange(len(x))[:, None], members].add(values)


def _solve_each(matrices: Float[Array, "n k k"], right: Float[Array, "n k"]) -> Float[Array, "n k"]:
    """Gauss-Jordan without pivoting, for positive definite or triangular matrices.

    JAX's batched LAPACK calls wait on XLA's own threads, and deadlock when every core makes one.
    """

    def eliminate(pivot: Array, rows: Float[Array, "k columns n"]) -> Array:
        unit = rows[pivot] / rows[pivot, pivot][None]
        return (rows - rows[:, pivot][:, None] * unit[None]).at[pivot].set(unit)

    augmented = jnp.concatenate([matrices, right[..., None]], 2).transpose(1, 2, 0)
    return lax.fori_loop(0, right.shape[1], eliminate, augmented)[:, -1].T


def _nearest(x: Signals, dictionary: Atoms, count: int) -> Int[Array, "n count"]:
    return lax.top_k(exact_matmul(x, dictionary.T) - (dictionary**2).sum(1)[None] / 2, count)[1]


def nearest_word(x: Signals, dictionary: Atoms) -> Codes:
    """Vector quantisation: 1 for the nearest atom, and 0 for the rest."""
    return _spread(x, _nearest(x, dictionary, 1), jnp.ones((len(x), 1)), len(dictionary))


def locality_code(x: Signals, dictionary: Atoms, neighbours: int, ridge: float = 1e-4) -> Codes:
    """LLC (Wang et al. 2010): the weights, summing to 1, that best rebuild x from its nearest atoms."""
    members = _nearest(x, dictionary, neighbours)
    offsets = dictionary[members] - x[:, None]
    covariance = exact_matmul(offsets, offsets.mT)
    loading = ridge * jnp.trace(covariance, axis1=1, axis2=2)[:, None, None] + 1e-12
    weights = _solve_each(covariance + loading * jnp.eye(neighbours)[None], jnp.ones(members.shape))
    return _spread(x, members, weights / weights.sum(1, keepdims=True), len(dictionary))


@partial(jax.jit, static_argnums=2)
def omp(x: Signals, dictionary: Atoms, nonzeros: int) -> tuple[Codes, Float[Array, " n"]]:
    """Orthogonal matching pursuit: codes with at most `nonzeros` atoms, and each residual's length.

    >>> print(omp(jnp.array([[1.0, -0.1]]), jnp.eye(2), 1)[0])
    [[1. 0.]]
    """
    chex.assert_shape([x, dictionary], (None, x.shape[-1]))
    lengths = jnp.linalg.norm(dictionary, axis=1) + 1e-20
    unit = dictionary / lengths[:, None]

    def add_atom(state: tuple[Signals, Array], slot: Array) -> tuple[tuple[Signals, Array], tuple]:
        residual, basis = state
        member = lax.top_k(jnp.abs(exact_matmul(residual, unit.T)), 1)[1][:, 0]
        overlaps = (basis * unit[member][:, None]).sum(2)
        novel = unit[member] - (overlaps[..., None] * basis).sum(1)
        length = jnp.linalg.norm(novel, axis=1, keepdims=True)
        # Once the residual is spent, an atom can come again; it then gets no weight.
        direction = jnp.where(length > 1e-3, novel / (length + 1e-20), 0)
        amount = (direction * residual).sum(1, keepdims=True)
        column = overlaps.at[:, slot].set(jnp.where(length > 1e-3, length, 1)[:, 0])
        return (residual - amount * direction, basis.at[:, slot].set(direction)), (member, column, amount)

    first = x, jnp.zeros((len(x), nonzeros, x.shape[1]))
    (residual, _), (members, columns, amounts) = lax.scan(add_atom, first, jnp.arange(nonzeros))
    values = _solve_each(columns.transpose(1, 2, 0), amounts[..., 0].T)
    codes = _spread(x, members.T, values / lengths[members.T], len(dictionary))
    return codes, jnp.linalg.norm(residual, axis=1)


@jax.custom_jvp
def differentiable(codes: Codes, x: Signals, dictionary: Atoms) -> Codes:
    """Solved lasso or OMP codes, with the derivative that keeps them optimal (Mairal et al. 2012).

    On the atoms that a code uses, (x − cD)Dᵀ stays constant. The solver's own loop is never differentiated.
    """
    return codes


@differentiable.defjvp
def _differentiate_codes(values: tuple[Codes, Signals, Atoms], tangents: tuple) -> tuple[Codes, Codes]:
    (codes, x, atoms), (_, x_change, atoms_change) = values, tangents
    is_used, residual = codes != 0, x - exact_matmul(codes, atoms)

    def gram(change: Codes) -> Codes:
        return is_used * exact_matmul(exact_matmul(is_used * change, atoms), atoms.T) + _DAMPING * change

    pushed = exact_matmul(x_change - exact_matmul(codes, atoms_change), atoms.T)
    pushed += exact_matmul(residual, atoms_change.T)

    def solve(product: Callable[[Codes], Codes], right: Codes) -> Codes:
        return jax.scipy.sparse.linalg.cg(product, right, maxiter=_CG_STEPS)[0]

    # On its own, `cg` starts from an array that it makes from its right side, and `grad` then fails.
    return codes, is_used * lax.custom_linear_solve(gram, is_used * pushed, solve, symmetric=True)
