"""Changing resolution."""

import jax
from jaxtyping import Array, Float

from scenejax.ops.pixels import quantize


def resize(images: Float[Array, "n h w c"], height: int, width: int) -> Float[Array, "n height width c"]:
    """Antialiased bicubic resizing with a = −0.5, as in Pillow and MATLAB."""
    return jax.image.resize(images, (len(images), height, width, images.shape[-1]), "cubic")


def lower_resolution(images: Float[Array, "n h w c"], scale: float) -> Float[Array, "n h w c"]:
    """Shrinks by `scale`, then enlarges back, rounding to 8 bits each time."""
    _, height, width, _ = images.shape
    small = quantize(resize(images, max(round(height / scale), 1), max(round(width / scale), 1)))
    return quantize(resize(small, height, width))
