"""From pairs of poor and sharp images to the patches that a patch restorer learns from."""

from functools import partial

import jax
import numpy as np
from jaxtyping import Array, Float

from scenejax.errors import InputError
from scenejax.methods.restore import patch_regression as patches
from scenejax.methods.restore.super_resolution import Pairs
from scenejax.ops.pixels import from_uint8
from scenejax.ops.products import exact_matmul
from scenejax.runtime.threads import in_parallel

Features = Float[np.ndarray, "m d"]
Details = Float[np.ndarray, "m patch"]

_DIMENSIONS = 32
_PIXELS_AT_ONCE = 2**18
# Once scaled to unit length, a flatter patch than this is mostly rounding noise.
FLATTEST_SHARE = 0.4


@partial(jax.jit, static_argnums=2)
def _projected(poor: Array, sharp: Array, scale: int, basis: Array) -> tuple[Array, Array]:
    windows, details = patches.training_patches(from_uint8(poor), from_uint8(sharp), scale)
    return exact_matmul(windows, basis), details


def principal_basis(pairs: Pairs, scale: int) -> Float[np.ndarray, "window d"]:
    """From a window's pixels to the main directions of its gradients."""
    gradients = patches.gradient_basis(scale)
    stride = -(-pairs.poor.size // (4 * _PIXELS_AT_ONCE))
    sample = np.asarray(_projected(pairs.poor[::stride], pairs.sharp[::stride], scale, gradients)[0])
    directions = np.linalg.eigh((sample.T @ sample).astype(np.float64))[1][:, -_DIMENSIONS:]
    return (gradients @ directions).astype(np.float32)


def unit_patches(pairs: Pairs, scale: int, basis: np.ndarray) -> tuple[Features, Details]:
    """Features of unit length, with their details on the same scale."""
    size = min(-(-_PIXELS_AT_ONCE // pairs.poor[0].size), len(pairs.poor))
    batches = np.resize(
        np.random.default_rng(0).permutation(len(pairs.poor)), (len(pairs.poor) // size, size)
    )

    def some(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        features, details = jax.device_get(_projected(pairs.poor[rows], pairs.sharp[rows], scale, basis))
        lengths = np.linalg.norm(features, axis=1, keepdims=True)
        kept = lengths[:, 0] > max(np.quantile(lengths, FLATTEST_SHARE), 1e-3)
        return features[kept] / lengths[kept], (details[kept] / lengths[kept]).astype(np.float16)

    features, details = map(np.concatenate, zip(*in_parallel(some, batches), strict=True))
    if not len(features):
        raise InputError("The training images are blank: they hold no detail to learn from.")
    return features, details
