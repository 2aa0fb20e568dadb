"""Initial weights, made on the host: JAX would compile a program for each new architecture."""

import math
from functools import cache
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import PRNGKeyArray, PyTree

from scenejax.runtime.seeding import host_random

_ONES = ("scale", "var")
_OUTPUT_GAIN = 0.01


@cache
def variable_shapes(net: nn.Module, input_shape: tuple[int, ...], **options: Any) -> PyTree:
    """The shapes of a network's variables."""
    batch = jax.ShapeDtypeStruct((1, *input_shape), np.float32)
    return jax.eval_shape(lambda x: net.init(jax.random.key(0), x, **options), batch)


def initial_variables(key: PRNGKeyArray, shapes: PyTree) -> PyTree:
    """He-normal kernels, unit scales, and zeros. A layer named "output" starts near zero."""
    random = host_random(key)

    def draw(path: tuple, leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        layer, name = (entry.key for entry in path[-2:])
        if name != "kernel":
            return np.full(leaf.shape, name in _ONES, np.float32)
        deviation = math.sqrt(2 / math.prod(leaf.shape[:-1])) * (_OUTPUT_GAIN if layer == "output" else 1)
        return random.standard_normal(leaf.shape, np.float32) * deviation

    return jax.tree.map_with_path(draw, shapes)


def pad_variables(variables: PyTree, shapes: PyTree) -> PyTree:
    """Embeds a network in a larger one that computes the same: zeros around kernels and after channels."""

    def pad(value: np.ndarray, target: jax.ShapeDtypeStruct) -> np.ndarray:
        extra = np.subtract(target.shape, value.shape)
        before = extra * [value.ndim == 4 and axis < 2 for axis in range(value.ndim)] // 2
        return np.pad(value, list(zip(before, extra - before, strict=True)))

    return jax.tree.map(pad, variables, shapes)
