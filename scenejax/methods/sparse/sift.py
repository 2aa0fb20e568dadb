"""SIFT descriptors as a stage."""

from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from scenejax.methods.sparse.descriptors import (
    LENGTH,
    gradient_histograms,
    grid_centres,
    mirrored,
    normalize_descriptors,
)
from scenejax.ops.pixels import luminance
from scenejax.stages.base import Shape, Stage, require_images
from scenejax.stages.registry import register
from scenejax.stages.settings import require, require_whole

Descriptors = Float[Array, "n rows columns slots 128"]

_KEYPOINT_GRID, _KEYPOINT_SLOTS = 8, 12
# scikit-image's detector needs room for its first octave.
_LEAST_KEYPOINT_SIDE = 16


@register("sift")
class SIFT(Stage):
    """Descriptors of the luminance, as `(n, rows, columns, slots, 128)`. A flat patch's is zero.

    Each is 4 × 4 histograms of gradient magnitude over 8 directions.

    >>> sj.SIFT(sizes=(16,), step=8).apply({}, images).shape
    (4, 3, 3, 1, 128)

    Attributes:
        sizes: The patches' sides in pixels. Each place of the grid has one slot for each.
        step: Pixels between places.
        root: RootSIFT: the square root of each entry, at unit length.
        mirror: Add as many slots again with the mirror image's descriptors, so that pooled features do not
            tell left from right.
        blur: The smoothing before gradients are taken, as σ over the patch's side.
        contrast: Descriptors of patches with less contrast than this shrink towards zero.
        keypoints: Use scikit-image's detector, on the host, instead of a grid. Each cell of an 8 × 8 grid
            keeps its 12 largest keypoints, and empty slots are zero. Only `root` applies.
    """

    uses_labels: ClassVar[bool] = False

    sizes: tuple[int, ...] = (16,)
    step: int = 8
    root: bool = False
    mirror: bool = False
    blur: float = 0.05
    contrast: float = 0.005
    keypoints: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "sizes", tuple(np.atleast_1d(self.sizes).tolist()))
        usable = bool(self.sizes) and all(isinstance(size, int) and size >= 4 for size in self.sizes)
        require(self, "sizes", usable, "whole numbers of at least 4")
        require_whole(self, "step")
        for name in ("blur", "contrast"):
            require(self, name, 0 <= getattr(self, name) <= 1, "from 0 to 1")

    @property
    def on_host(self) -> bool:  # type: ignore[override]
        return self.keypoints

    def suited_to(self, shape: Shape) -> Self:
        require_images(self, shape)
        return self

    def centres(self, length: int) -> Float[np.ndarray, " places"]:
        """Where the patches lie along a side of this length."""
        return grid_centres(length, self.step, min(self.sizes) / 2)

    def apply(self, state: PyTree, x: Float[Array, "n h w c"]) -> Descriptors:
        grey = luminance(x)[..., 0]
        if self.keypoints:
            shape = jax.ShapeDtypeStruct((_KEYPOINT_GRID, _KEYPOINT_GRID, _KEYPOINT_SLOTS, LENGTH), x.dtype)
            found = jax.lax.map(
                lambda image: jax.pure_callback(_at_keypoints, shape, image, vmap_method="sequential"), grey
            )
            return normalize_descriptors(found, self.root, 0)

        def describe(image: Float[Array, "h w"]) -> Array:
            rows, columns = map(self.centres, image.shape)
            each = [gradient_histograms(image, rows, columns, size, self.blur * size) for size in self.sizes]
            own = normalize_descriptors(jnp.stack(each, 2), self.root, self.contrast)
            return jnp.concatenate([own, mirrored(own)], 2) if self.mirror else own

        return jax.vmap(describe)(grey) if len(grey) > 1 else describe(grey[0])[None]


def _at_keypoints(image: Float[np.ndarray, "h w"]) -> Float[np.ndarray, "grid grid slots 128"]:
    from skimage import feature  # Slow to import.

    cells = np.zeros((_KEYPOINT_GRID, _KEYPOINT_GRID, _KEYPOINT_SLOTS, LENGTH), np.float32)
    if min(image.shape) < _LEAST_KEYPOINT_SIDE:
        return cells
    detector = feature.SIFT()
    try:
        detector.detect_and_extract(np.array(image))
    except RuntimeError:  # It found no keypoint.
        return cells
    filled = np.zeros(cells.shape[:2], int)
    for index in np.argsort(-detector.sigmas, kind="stable"):
        place = np.minimum(detector.keypoints[index] * _KEYPOINT_GRID // image.shape, _KEYPOINT_GRID - 1)
        if filled[*place] < _KEYPOINT_SLOTS:
            cells[*place, filled[*place]] = detector.descriptors[index]
            filled[*place] += 1
    return cells
