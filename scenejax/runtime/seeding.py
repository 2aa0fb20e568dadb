"""Randomness on the host, which compiles nothing."""

import jax
import numpy as np
from jaxtyping import PRNGKeyArray


def host_random(key: PRNGKeyArray) -> np.random.Generator:
    """A NumPy generator that depends on `key` alone."""
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))
