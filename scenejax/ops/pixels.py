"""Pixel values. Arithmetic uses floats from 0 to 1; storage uses 8 bits."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Shaped, UInt8

_BT601 = (0.299, 0.587, 0.114)


def from_uint8(x: Shaped[Array, "*shape"]) -> Shaped[Array, "*shape"]:
    """Scales uint8 to floats from 0 to 1. Other types pass unchanged."""
    return x.astype(jnp.float32) / 255 if x.dtype == jnp.uint8 else x


def to_uint8(x: Float[Array, "*shape"]) -> UInt8[Array, "*shape"]:
    """Clips to 0–1 and rounds to 8 bits."""
    return jnp.round(jnp.clip(x, 0, 1) * 255).astype(jnp.uint8)


@jax.custom_jvp
def quantize(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The values that would come back from an 8-bit file. Gradients pass as if nothing were rounded."""
    return from_uint8(to_uint8(x))


quantize.defjvp(lambda values, tangents: (quantize(*values), tangents[0]))


@jax.custom_jvp
def safe_sqrt(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The square root, with a derivative of 0 at 0, where flat patches and unused atoms would give NaN."""
    return jnp.sqrt(x)


safe_sqrt.defjvps(lambda change, root, x: change * jnp.where(x > 0, 0.5 / jnp.where(x > 0, root, 1), 0))


def luminance(images: Float[Array, "*shape channels"]) -> Float[Array, "*shape 1"]:
    """Full-range BT.601 luma of RGB images. Grey images pass unchanged.

    Y = 0.299 R + 0.587 G + 0.114 B.

    >>> print(luminance(jnp.array([0.0, 1.0, 0.0])))
    [0.587]
    """
    chex.assert_shape(images, (..., {1, 3}))
    if images.shape[-1] == 1:
        return images
    red, green, blue = (weight * images[..., i : i + 1] for i, weight in enumerate(_BT601))
    return red + green + blue


def with_luminance(images: Float[Array, "*shape channels"], luma: Float[Array, "*shape 1"]) -> Array:
    """The images with another luma and their own chroma, in 8 bits."""
    return quantize(images + (luma - luminance(images)))


def standardize(images: Float[Array, "n h w c"]) -> Float[Array, "n h w c"]:
    """Gives each image mean 0 and deviation 1. A blank image becomes all zeros."""
    centred = images - images.mean((1, 2, 3), keepdims=True)
    return centred / jnp.sqrt((centred**2).mean((1, 2, 3), keepdims=True) + 1e-5)


def sharpness(images: Float[Array, "n h w c"]) -> Float[Array, " n"]:
    """The spread of the luminance's Laplacian over the spread of the luminance."""
    y = luminance(images)[..., 0]
    laplacian = 4 * y[:, 1:-1, 1:-1] - y[:, 2:, 1:-1] - y[:, :-2, 1:-1] - y[:, 1:-1, 2:] - y[:, 1:-1, :-2]
    return laplacian.std((1, 2)) / (y.std((1, 2)) + 1e-6)


def psnr(images: Float[Array, "n h w c"], references: Float[Array, "n h w c"]) -> Float[Array, " n"]:
    """Each image's peak signal-to-noise ratio, −10 log₁₀(mean squared error), at most 80 dB.

    >>> print(psnr(jnp.full((1, 2, 2, 1), 0.1), jnp.zeros((1, 2, 2, 1))).round(2))
    [20.]
    """
    chex.assert_rank(images, 4)
    chex.assert_equal_shape([images, references])
    return -10 * jnp.log10(jnp.maximum(((images - references) ** 2).mean((1, 2, 3)), 1e-8))
