"""The lasso, min ½‖x − cD‖² + penalty·‖c‖₁, by iterative soft thresholding (Beck and Teboulle 2009)."""

from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from scenejax.ops.products import exact_matmul

Signals = Float[Array, "n d"]
Atoms = Float[Array, "atoms d"]
Codes = Float[Array, "n atoms"]

_BETWEEN_CHECKS = 10
_POWER_ITERATIONS = 30


class Solution(NamedTuple):
    """Codes, and each one's duality gap as a share of its objective.

    The gap is a proof: no code has an objective that is lower by more than this share.
    """

    codes: Codes
    gap: Float[Array, " n"]


def shrink(values: Array, threshold: Array | float, nonnegative: bool) -> Array:
    """Soft thresholding, the proximal map of the penalty."""
    if nonnegative:
        return jnp.maximum(values - threshold, 0)
    return values - jnp.clip(values, -threshold, threshold)


def pull(correlations: Array, nonnegative: bool) -> Array:
    """How strongly a residual asks for each atom. At the optimum, none exceeds the penalty."""
    return jnp.maximum(correlations, 0) if nonnegative else jnp.abs(correlations)


def duality_gap(
    x: Signals, residual: Signals, l1: Float[Array, " n"], most_pull: Float[Array, " n"], penalty: float
) -> Float[Array, " n"]:
    """The dual point is the residual, scaled down until it is feasible."""
    scale, squared = penalty / jnp.maximum(most_pull, penalty), (residual**2).sum(1)
    primal, dual = squared / 2 + penalty * l1, scale * (residual * x).sum(1) - scale**2 * squared / 2
    return jnp.maximum(primal - dual, 0) / jnp.maximum(primal, 1e-30)


def _lipschitz(unit_atoms: Atoms) -> Array:
    def multiply(_: int, vector: Array) -> Array:
        return exact_matmul(exact_matmul(unit_atoms, vector / (jnp.linalg.norm(vector) + 1e-30)), unit_atoms)

    start = jnp.cos(jnp.arange(unit_atoms.shape[1]) ** 2.0)
    # Power iteration approaches from below, and a step that is too long diverges.
    return 1.1 * jnp.linalg.norm(lax.fori_loop(0, _POWER_ITERATIONS, multiply, start)) + 1e-12


@partial(jax.jit, static_argnames=("nonnegative", "accelerated"))
def fista(
    x: Signals,
    dictionary: Atoms,
    penalty: float,
    *,
    nonnegative: bool = False,
    tolerance: float = 1e-4,
    iterations: int = 10_000,
    start: Codes | None = None,
    accelerated: bool = True,
) -> Solution:
    """Steps on all atoms until every gap is within `tolerance`, or for about `iterations` steps.

    Momentum restarts whenever it points uphill (O'Donoghue and Candès 2015).

    >>> print(fista(jnp.array([[1.0, -0.1]]), jnp.eye(2), 0.25).codes.round(2))
    [[0.75 0.  ]]
    """
    chex.assert_shape([x, dictionary], (None, x.shape[-1]))
    squares = jnp.maximum((dictionary**2).sum(1, keepdims=True), 1e-20)
    step = 1 / (_lipschitz(dictionary * lax.rsqrt(squares)) * squares.T)

    def checked(codes: Codes) -> Solution:
        residual = x - exact_matmul(codes, dictionary)
        most = pull(exact_matmul(residual, dictionary.T), nonnegative).max(1)
        return Solution(codes, duality_gap(x, residual, jnp.abs(codes).sum(1), most, penalty))

    def one_step(_: int, state: tuple[Codes, Codes, Array]) -> tuple[Codes, Codes, Array]:
        codes, ahead, age = state
        downhill = exact_matmul(x - exact_matmul(ahead, dictionary), dictionary.T)
        new = shrink(ahead + step * downhill, step * penalty, nonnegative)
        age = jnp.where(((ahead - new) * (new - codes) / step).sum(1, keepdims=True) > 0, 0, age + 1)
        return new, new + age / (age + 3) * (new - codes) if accelerated else new, age

    def some_steps(state: tuple[Solution, Codes, Array, int]) -> tuple[Solution, Codes, Array, int]:
        solution, ahead, age, done = state
        codes, ahead, age = lax.fori_loop(0, _BETWEEN_CHECKS, one_step, (solution.codes, ahead, age))
        return checked(codes), ahead, age, done + _BETWEEN_CHECKS

    first = jnp.zeros((len(x), len(dictionary))) if start is None else start
    return lax.while_loop(
        lambda state: (state[0].gap > tolerance).any() & (state[3] < iterations),
        some_steps,
        (checked(first), first, jnp.zeros((len(x), 1)), 0),
    )[0]


def ista(
    x: Signals,
    dictionary: Atoms,
    penalty: float,
    *,
    nonnegative: bool = False,
    tolerance: float = 1e-4,
    iterations: int = 10_000,
) -> Solution:
    """`fista` without momentum: c ← shrink(c + (x − cD)Dᵀ / L, penalty / L)."""
    limits = {"tolerance": tolerance, "iterations": iterations}
    return fista(x, dictionary, penalty, nonnegative=nonnegative, accelerated=False, **limits)
