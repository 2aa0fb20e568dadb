"""Probabilistic latent semantic analysis (Hofmann 1999), by expectation maximisation.

P(w|d) = Σ P(w|z) P(z|d). The posterior P(z|d, w) cancels into two matrix products, so it is never stored.
"""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from scenejax.ops.pieces import in_pieces
from scenejax.ops.products import exact_matmul

Counts = Float[Array, "documents words"]
Topics = Float[Array, "topics words"]
Mixtures = Float[Array, "documents topics"]

_DOCUMENTS_AT_ONCE = 96
# Keeps products of probabilities above the denormal range, where a CPU crawls.
_TINY = 1e-12


def _normalized(weights: Array) -> Array:
    return (weights + _TINY) / (weights + _TINY).sum(1, keepdims=True)


def _surprise(counts: Counts, mixtures: Mixtures, topics: Topics) -> Counts:
    return counts / exact_matmul(mixtures, topics)


def em_step(counts: Counts, mixtures: Mixtures, topics: Topics) -> tuple[Mixtures, Topics]:
    """New P(z|d) and P(w|z), under which the counts are at least as likely."""
    ratio = _surprise(counts, mixtures, topics)
    by_topic = exact_matmul(lax.optimization_barrier(mixtures.T), ratio)
    return _normalized(mixtures * exact_matmul(ratio, topics.T)), _normalized(topics * by_topic)


def learn_topics(key: PRNGKeyArray, counts: Counts, count: int, iterations: int) -> Topics:
    """P(w|z). Each topic starts between a random document and the mean of all."""
    pick_key, noise_key = jax.random.split(key)
    seeds = _normalized(counts[jax.random.randint(pick_key, (count,), 0, len(counts))])
    usual = _normalized(counts.sum(0, keepdims=True)) * jax.random.uniform(noise_key, seeds.shape, minval=0.5)
    first = jnp.full((len(counts), count), 1 / count), _normalized(seeds + usual)
    return lax.fori_loop(0, iterations, lambda _, state: em_step(counts, *state), first)[1]


def fold_in(counts: Counts, topics: Topics, iterations: int) -> Mixtures:
    """P(z|d) of new documents, with P(w|z) frozen. An empty document gets equal shares."""

    def some(counts: Counts) -> Mixtures:
        def one_step(_: int, mixtures: Mixtures) -> Mixtures:
            return _normalized(mixtures * exact_matmul(_surprise(counts, mixtures, topics), topics.T))

        return lax.fori_loop(0, iterations, one_step, jnp.full((len(counts), len(topics)), 1 / len(topics)))

    return in_pieces(some, counts, _DOCUMENTS_AT_ONCE)
