"""From timm's tensors to a trunk's weights: transposed, with norms and scales folded in."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from scenejax.methods.pretrained.trunks.catalog import Trunk
from scenejax.methods.pretrained.trunks.siglip import Reader
from scenejax.ops.resample import resize

_BATCH_NORM_EPSILON = 1e-5


def weight_shapes(trunk: Trunk, size: int) -> list[PyTree]:
    """The shapes of each block's parameters, for inputs of this side."""
    x, shapes = jax.ShapeDtypeStruct((1, size, size, 3), np.float32), []
    for block in trunk.blocks:
        x, variables = jax.eval_shape(block.init_with_output, jax.random.key(0), x)
        shapes.append(variables["params"])
    return shapes


def convert(shapes: list[PyTree], read: Reader) -> list[PyTree]:
    """Float32 weights of these shapes. A tensor that is missing or misshapen raises `ValueError`."""

    def need(name: str) -> np.ndarray:
        if (tensor := read(name)) is None:
            raise ValueError(f"it has no tensor {name!r}")
        return tensor

    def folded(name: str) -> tuple[np.ndarray | float, np.ndarray | float]:
        if not name:
            return 1.0, 0.0
        if (gamma := read(f"{name}.gamma")) is not None:
            return gamma, 0.0
        scale = need(f"{name}.weight") / np.sqrt(need(f"{name}.running_var") + _BATCH_NORM_EPSILON)
        return scale, need(f"{name}.bias") - need(f"{name}.running_mean") * scale

    def fill(path: tuple, target: jax.ShapeDtypeStruct) -> np.ndarray:
        kind = path[-1].key
        if len(path) == 2:
            value = _resize_positions(need(kind), target.shape[1]) if kind == "pos_embed" else need(kind)
        else:
            layer, _, follower = path[-2].key.partition("+")
            scale, shift = folded(follower)
            if kind == "bias":
                bias = read(f"{layer}.bias") if follower else need(f"{layer}.bias")
                value = np.asarray(shift if bias is None else bias * scale + shift)
            else:
                weight: np.ndarray = need(f"{layer}.weight") if layer else np.ones(())
                value = (weight.transpose(2, 3, 1, 0) if weight.ndim == 4 else weight.T) * scale
                value = value.reshape(-1, value.shape[-1]) if kind == "matrix" else value
        if value.shape != target.shape or not np.isfinite(value).all():
            raise ValueError(f"its {path[1].key!r} is not finite numbers of shape {target.shape}")
        return np.ascontiguousarray(value, np.float32)

    return jax.tree.map_with_path(fill, shapes)


def _resize_positions(embedding: np.ndarray, tokens: int) -> np.ndarray:
    if embedding.shape[1] == tokens:
        return embedding
    old, new = math.isqrt(embedding.shape[1]), math.isqrt(tokens)
    leading, grid = np.split(embedding, [tokens - new**2], 1)  # A class token has no place in the grid.
    grid = np.asarray(resize(jnp.asarray(grid.reshape(1, old, old, -1)), new, new))
    return np.concatenate([leading, grid.reshape(1, new * new, -1)], 1)


def in_half_precision(weights: PyTree) -> PyTree:
    """Rounds the weights that go into matrix products, whose type decides that of the product.

    Wide kernels keep three more bits, since a CPU rounds them again once it has transformed them.
    """
    types = {"matrix": jnp.bfloat16, "wide_kernel": np.float16}
    return jax.tree.map_with_path(
        lambda path, x: x.astype(types.get(path[-1].key, x.dtype), copy=False), weights
    )
