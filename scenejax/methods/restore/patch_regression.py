"""Super-resolution patch by patch, on images that bicubic has already enlarged by `scale`.

A patch is 3 × 3 low-resolution pixels. Its feature is its gradients, and its target is the missing detail
(Zeyde et al. 2010).
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from scenejax.ops.pieces import in_pieces
from scenejax.ops.products import exact_matmul

Plane = Float[Array, "n h w 1"]

_SPAN = 3


def margin(scale: int) -> int:
    """How far `restore_patches` reads beyond the pixels that it gives."""
    return _SPAN * scale


def gradient_basis(scale: int) -> Float[np.ndarray, "window features"]:
    """From a window of 5 × 5 low-resolution pixels to the first and second differences over its middle."""
    side = (_SPAN + 2) * scale
    before, here, after = (np.eye(side)[:, at : at + _SPAN * scale] for at in (0, scale, 2 * scale))
    first, second = after - before, after - 2 * here + before
    pairs = (first, here), (here, first), (second, here), (here, second)
    return np.concatenate([np.kron(*pair) for pair in pairs], 1).astype(np.float32)


def windows(images: Plane, scale: int, span: int) -> Float[Array, "n rows columns pixels"]:
    """Every window of `span` × `span` low-resolution pixels, flattened."""
    n, height, width, _ = images.shape
    rows, columns = height // scale, width // scale
    blocks = images[:, : rows * scale, : columns * scale].reshape(n, rows, scale, columns, scale)
    shifted = [
        [blocks[:, y : rows - span + 1 + y, :, x : columns - span + 1 + x] for x in range(span)]
        for y in range(span)
    ]
    stacked = jnp.stack([jnp.stack(row) for row in shifted])
    return stacked.transpose(2, 3, 5, 0, 4, 1, 6).reshape(n, rows - span + 1, columns - span + 1, -1)


def training_patches(
    poor: Plane, sharp: Plane, scale: int
) -> tuple[Float[Array, "m window"], Float[Array, "m patch"]]:
    """Windows of the poor images, and the detail that the middle of each lacks."""
    inputs = windows(poor, scale, _SPAN + 2)
    details = windows((sharp - poor)[:, scale:-scale, scale:-scale], scale, _SPAN)
    return inputs.reshape(-1, inputs.shape[-1]), details.reshape(-1, details.shape[-1])


def restore_patches(
    images: Plane, scale: int, basis: Array, predict: Callable[[Array], Array]
) -> Float[Array, "n h2 w2 1"]:
    """Adds the mean of the overlapping patches' details. `predict` gets features of unit length."""
    features = exact_matmul(windows(images, scale, _SPAN + 2), basis)
    n, rows, columns, _ = features.shape
    flat = features.reshape(-1, features.shape[-1])
    lengths = jnp.linalg.norm(flat, axis=1, keepdims=True)
    details = (lengths * predict(flat / (lengths + 1e-6))).reshape(
        n, rows, columns, _SPAN, scale, _SPAN, scale
    )
    last = _SPAN - 1
    parts = [
        details[:, last - y : rows - y, last - x : columns - x, y, :, x] for y, x in np.ndindex(_SPAN, _SPAN)
    ]
    detail = sum(parts[1:], parts[0]).transpose(0, 1, 3, 2, 4).reshape(n, (rows - last) * scale, -1, 1)
    inner = slice(margin(scale), -margin(scale))
    return images[:, inner, inner] + detail / _SPAN**2


def local_regressors(
    features: Float[np.ndarray, "anchors k d"], targets: Float[np.ndarray, "anchors k patch"], ridge: float
) -> Float[np.ndarray, "anchors d patch"]:
    """A ridge regression on each anchor's neighbourhood. It runs on the host, so threads may call it."""
    gram = features.mT @ features + ridge * np.eye(features.shape[-1])
    return np.linalg.solve(gram, features.mT @ targets).astype(np.float32)


def anchored_regression(
    x: Float[Array, "m d"], anchors: Float[Array, "anchors d"], regressors: Float[Array, "anchors d patch"]
) -> Float[Array, "m patch"]:
    """Each row times the regressor of the anchor that it correlates with most (Timofte et al. 2013)."""

    def some(x: Array) -> Array:
        nearest = jax.lax.top_k(jnp.abs(exact_matmul(x, anchors.T)), 1)[1][:, 0]
        return (regressors[nearest] * x[..., None]).sum(1)

    return in_pieces(some, x, 64)
