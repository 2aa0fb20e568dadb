"""Keys whose random numbers cost a few multiplications, for swarms on objectives that cost as little.

On a CPU, JAX's own generator would be most of such a run, and of its compilation.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import define_prng_impl
from jaxtyping import Array, ArrayLike, PRNGKeyArray, UInt32

Words = UInt32[Array, "2"]


def _mixed(x: Array) -> Array:
    """The finaliser of MurmurHash3: each input bit flips about half of the output bits."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        x = (x ^ (x >> shift)) * np.uint32(factor)
    return x ^ (x >> 16)


def _bits(words: Words, width: int, shape: tuple[int, ...]) -> Array:
    counter = jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)
    bits = _mixed(_mixed(counter + words[0]) ^ words[1])
    return bits if width == 32 else bits.astype(jnp.uint64) << 32 | _mixed(bits + words[0])


def _split(words: Words, shape: tuple[int, ...]) -> Array:
    return _bits(~words, 32, (*shape, 2))


def _fold_in(words: Words, data: ArrayLike) -> Words:
    return _split(words ^ _mixed(jnp.asarray(data, jnp.uint32) + 1), ())


_GENERATOR = define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: _fold_in(jnp.zeros(2, jnp.uint32), seed),
    split=_split,
    random_bits=_bits,
    fold_in=_fold_in,
    name="scenejax_murmur",
    tag="murmur",
)


def quick_key(key: PRNGKeyArray) -> PRNGKeyArray:
    """A key of this generator, which depends on `key` alone."""
    return jax.random.wrap_key_data(_split(jax.random.key_data(key)[:2], ()), impl=_GENERATOR)
