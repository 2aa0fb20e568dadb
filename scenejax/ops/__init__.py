"""Pure array functions. Images are `(n, height, width, channels)` floats from 0 to 1."""

from scenejax.ops.pixels import luminance, psnr
from scenejax.ops.resample import lower_resolution, resize

__all__ = ["lower_resolution", "luminance", "psnr", "resize"]
