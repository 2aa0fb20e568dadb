"""Pure array functions. Images are `(n, height, width, channels)` floats from 0 to 1."""

from scenejax.ops.coding import omp
from scenejax.ops.degradations import DEGRADATIONS, degrade_images
from scenejax.ops.lasso import sparse_code, working_set
from scenejax.ops.pixels import luminance, psnr
from scenejax.ops.resample import lower_resolution, resize
from scenejax.ops.thresholding import fista, ista

__all__ = [
    "DEGRADATIONS",
    "degrade_images",
    "fista",
    "ista",
    "lower_resolution",
    "luminance",
    "omp",
    "psnr",
    "resize",
    "sparse_code",
    "working_set",
]
