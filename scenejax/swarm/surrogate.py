"""A Gaussian process over the scores so far, which guesses how good other positions are."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jax.scipy.stats import rankdata
from jaxtyping import Array, Float

from scenejax.ops.kernels import rbf_kernel
from scenejax.ops.products import exact_matmul

_NOISE = 0.1
# Of one setting's own effect, on the unit interval.
_LENGTH = 0.35


class Memory(NamedTuple):
    """The latest positions and their losses. A loss of NaN marks an empty place."""

    positions: Float[Array, "places dimensions"]
    losses: Float[Array, " places"]

    def added(self, positions: Array, losses: Array) -> "Memory":
        pairs = zip((positions, losses), self, strict=True)
        return Memory(*(jnp.concatenate(pair)[: len(self.losses)] for pair in pairs))


def empty_memory(places: int, dimensions: int) -> Memory:
    return Memory(jnp.zeros((places, dimensions)), jnp.full(places, jnp.nan, jnp.float32))


def _likeness(a: Float[Array, "m d"], b: Float[Array, "n d"]) -> Float[Array, "m n"]:
    """Half for each setting's effect alone, which few trials can show, and half for their joint effect."""
    gamma = 0.5 / _LENGTH**2
    alone = jnp.exp(-gamma * (a[:, None] - b[None]) ** 2).mean(2)
    return (alone + rbf_kernel(a, b, gamma / a.shape[1])) / 2


def lower_confidence_bound(memory: Memory) -> Callable[[Float[Array, "m dimensions"]], Float[Array, " m"]]:
    """The expected loss less one deviation. Losses count by rank, so a diverged trial is only the worst."""
    known = ~jnp.isnan(memory.losses)
    ranks = rankdata(jnp.where(known, jnp.nan_to_num(memory.losses), jnp.inf))
    targets = known * 12**0.5 * ((ranks - 0.5) / known.sum() - 0.5)
    own = _likeness(memory.positions, memory.positions) * known[None] * known[:, None]
    lower = jnp.linalg.cholesky(own + _NOISE * jnp.eye(len(own)))
    whitened = solve_triangular(lower, targets, lower=True)

    def at(positions: Array) -> Array:
        cross = solve_triangular(lower, _likeness(memory.positions, positions) * known[:, None], lower=True)
        return exact_matmul(whitened, cross) - jnp.sqrt(jnp.maximum(1 - (cross**2).sum(0), 0))

    return at
