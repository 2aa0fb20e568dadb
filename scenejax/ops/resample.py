"""Changing resolution and sharpness."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from scenejax.ops.pixels import quantize
from scenejax.ops.products import exact_einsum, exact_matmul


def resize(images: Float[Array, "n h w c"], height: int, width: int) -> Float[Array, "n height width c"]:
    """Antialiased bicubic resizing with a = −0.5, as in Pillow and MATLAB.

    >>> resize(images, 20, 50).shape
    (4, 20, 50, 1)
    """
    chex.assert_rank(images, 4)
    return jax.image.resize(images, (len(images), height, width, images.shape[-1]), "cubic")


def gaussian_blur(image: Float[Array, "h w *channels"], sigma: float) -> Float[Array, "h w *channels"]:
    """Near a border, the weights that fall inside the image are scaled to sum to 1."""

    def weights(length: int) -> np.ndarray:
        bell = np.exp(-0.5 * ((np.arange(length)[:, None] - np.arange(length)[None]) / sigma) ** 2)
        return (bell * (bell > 1e-6) / bell.sum(1, keepdims=True)).astype(np.float32)

    if not sigma:
        return image
    tall = exact_einsum("ah,hw...->...aw", weights(image.shape[0]), image)
    return jnp.moveaxis(exact_matmul(tall, weights(image.shape[1]).T), (-2, -1), (0, 1))


def lower_resolution(images: Float[Array, "n h w c"], scale: float) -> Float[Array, "n h w c"]:
    """Shrinks by `scale`, then enlarges back, rounding to 8 bits each time.

    >>> lower_resolution(images, 3).shape
    (4, 32, 32, 1)
    """
    chex.assert_rank(images, 4)
    _, height, width, _ = images.shape
    small = quantize(resize(images, max(round(height / scale), 1), max(round(width / scale), 1)))
    return quantize(resize(small, height, width))
