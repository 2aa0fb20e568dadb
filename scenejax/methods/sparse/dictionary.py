"""Dictionary learning in mini-batches (Mairal et al. 2010)."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from scenejax.ops.products import exact_matmul
from scenejax.ops.thresholding import Atoms, Codes, Signals

_BLOCK = 32
# Atoms used less than this share of the mean count as dead.
_DEAD = 1e-3


class Learning(NamedTuple):
    """The atoms, and fading sums of CᵀC and CᵀX over the batches so far."""

    atoms: Atoms
    gram: Float[Array, "atoms atoms"]
    cross: Float[Array, "atoms d"]
    steps: Float[Array, ""]


def _unit(rows: Array) -> Array:
    return rows / (jnp.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)


def begin(key: PRNGKeyArray, x: Signals, count: int) -> Learning:
    """Atoms are random signals. A little noise parts equal ones, and gives blank ones a direction."""
    pick_key, noise_key = jax.random.split(key)
    picked = _unit(x[jax.random.randint(pick_key, (count,), 0, len(x))])
    atoms = _unit(picked + 0.05 * _unit(jax.random.normal(noise_key, picked.shape)))
    return Learning(atoms, jnp.zeros((count, count)), jnp.zeros_like(atoms), jnp.zeros(()))


def _sweep(atoms: Atoms, gram: Array, cross: Array) -> Atoms:
    """Each atom in turn moves to its best place inside the unit ball. A block shares one matrix product."""
    size = min(_BLOCK, len(atoms))

    def one_block(number: Array, atoms: Atoms) -> Atoms:
        first = jnp.minimum(number * size, len(atoms) - size)
        rows, wanted, own = (lax.dynamic_slice_in_dim(each, first, size) for each in (gram, cross, atoms))
        inner = lax.dynamic_slice_in_dim(rows, first, size, 1)
        outside = wanted - exact_matmul(rows, atoms) + exact_matmul(inner, own)

        def one_atom(at: Array, own: Atoms) -> Atoms:
            moved = own[at] + (outside[at] - exact_matmul(inner[at], own)) / (inner[at, at] + 1e-8)
            return own.at[at].set(moved / jnp.maximum(jnp.linalg.norm(moved), 1))

        return lax.dynamic_update_slice_in_dim(atoms, lax.fori_loop(0, size, one_atom, own), first, 0)

    return lax.fori_loop(0, -(-len(atoms) // size), one_block, atoms)


def learn_from_batch(state: Learning, x: Signals, codes: Codes) -> Learning:
    """Moves the atoms to fit a batch and its codes. Dead ones become the signals that were rebuilt worst."""
    memory = (state.steps / (state.steps + 1)) ** 8
    # A transposed left operand would fall to a slow kernel.
    transposed = lax.optimization_barrier(codes.T)
    gram = memory * state.gram + exact_matmul(transposed, codes)
    cross = memory * state.cross + exact_matmul(transposed, x)
    errors = ((x - exact_matmul(codes, state.atoms)) ** 2).sum(1)
    use = gram.diagonal()
    dead = (use <= _DEAD * use.mean()) & (jnp.cumsum(use <= _DEAD * use.mean()) <= (errors > 0).sum())
    fresh = _unit(x[jnp.argsort(-errors)[jnp.cumsum(dead) - 1]])
    atoms, alive = jnp.where(dead[:, None], fresh, _sweep(state.atoms, gram, cross)), ~dead[:, None]
    return Learning(atoms, gram * alive * alive.T, cross * alive, state.steps + 1)


def learn_dictionary(
    key: PRNGKeyArray,
    x: Signals,
    encode: Callable[[Signals, Atoms], Codes],
    count: int,
    steps: int,
    batch_size: int = 1024,
) -> Atoms:
    """`count` atoms of length at most 1, with which `encode(signals, atoms)` rebuilds the signals well."""
    first_key, batch_key = jax.random.split(key)

    def one_step(step: Array, state: Learning) -> Learning:
        batch = x[jax.random.randint(jax.random.fold_in(batch_key, step), (batch_size,), 0, len(x))]
        return learn_from_batch(state, batch, encode(batch, state.atoms))

    return lax.fori_loop(0, steps, one_step, begin(first_key, x, count)).atoms
