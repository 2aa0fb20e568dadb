"""SIFT descriptors (Lowe 2004) on a regular grid."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from scenejax.ops.pixels import safe_sqrt
from scenejax.ops.products import exact_matmul
from scenejax.ops.resample import gaussian_blur

BINS, ORIENTATIONS = 4, 8
LENGTH = BINS * BINS * ORIENTATIONS
_CLIP = 0.2


def grid_centres(length: int, step: int, margin: float) -> Float[np.ndarray, " points"]:
    """Evenly spaced places, centred on a side and at least `margin` from its ends. There is always one."""
    count = max(int((length - 2 * margin) // step) + 1, 1)
    return (length - 1) / 2 + step * (np.arange(count) - (count - 1) / 2)


def _binning(length: int, centres: np.ndarray, size: float) -> Float[np.ndarray, "point_bins {length}"]:
    """Each pixel's share of each spatial bin along one axis, under the patch's Gaussian window."""
    offsets = (np.arange(length)[None, None] - centres[:, None, None]) / (size / BINS)
    shares = np.maximum(1 - np.abs(offsets - (np.arange(BINS) - (BINS - 1) / 2)[None, :, None]), 0)
    window = np.exp(-0.5 * (offsets / (BINS / 2)) ** 2)
    return (shares * window / (size / BINS)).reshape(-1, length).astype(np.float32)


def _orientation_planes(image: Float[Array, "h w"]) -> Float[Array, "h orientations w"]:
    """Each pixel's gradient length, shared between the two nearest of eight directions."""
    padded = jnp.pad(image, 1, "edge")
    right, up = padded[1:-1, 2:] - padded[1:-1, :-2], padded[:-2, 1:-1] - padded[2:, 1:-1]
    direction = jnp.arctan2(up, jnp.where((up == 0) & (right == 0), 1, right))[:, None] * (
        ORIENTATIONS / (2 * np.pi)
    )
    apart = jnp.abs(direction - np.fft.fftfreq(ORIENTATIONS, 1 / ORIENTATIONS)[None, :, None])
    shares = jnp.maximum(1 - jnp.minimum(apart, ORIENTATIONS - apart), 0)
    return shares * safe_sqrt(right**2 + up**2)[:, None] / 2


def gradient_histograms(
    image: Float[Array, "h w"], rows: np.ndarray, columns: np.ndarray, size: float, blur: float
) -> Float[Array, "rows columns 128"]:
    """Raw descriptors of patches with side `size`, at every pair of `rows` and `columns`.

    Bins and window are separable, so all patches come from two matrix products.
    """
    height, width = image.shape
    planes = _orientation_planes(gaussian_blur(image, blur))
    tall = exact_matmul(_binning(height, rows, size), planes.reshape(height, -1))
    binned = exact_matmul(tall.reshape(-1, width), _binning(width, columns, size).T)
    by_patch = binned.reshape(len(rows), BINS, ORIENTATIONS, len(columns), BINS).transpose(0, 3, 1, 4, 2)
    return by_patch.reshape(len(rows), len(columns), LENGTH)


def mirrored(descriptors: Float[Array, "rows columns slots 128"]) -> Float[Array, "rows columns slots 128"]:
    """The descriptors of the mirror image, on a grid that is centred."""
    entries = np.arange(LENGTH).reshape(BINS, BINS, ORIENTATIONS)
    turned = entries[:, ::-1, (ORIENTATIONS // 2 - np.arange(ORIENTATIONS)) % ORIENTATIONS]
    return descriptors[:, ::-1][..., turned.ravel()]


def normalize_descriptors(
    histograms: Float[Array, "*shape 128"], root: bool, contrast: float
) -> Float[Array, "*shape 128"]:
    """Unit length, with no entry above 0.2 before the last scaling. `root` gives RootSIFT.

    A histogram shorter than `contrast` shrinks in proportion, so a flat patch's noise is not magnified.
    """

    def length(x: Array) -> Array:
        return safe_sqrt((x**2).sum(-1, keepdims=True)) + 1e-12

    raw = length(histograms)
    clipped = jnp.minimum(histograms, _CLIP * raw)
    clipped = safe_sqrt(jnp.maximum(clipped, 0)) if root else clipped
    return clipped * (jnp.minimum(raw / max(contrast, 1e-5), 1) / length(clipped))
