"""Simulations of poor images. Each takes a key, one `(h, w, c)` image, and a strength from 0 to 1."""

import io
from collections.abc import Callable
from functools import cache

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from PIL import Image

from scenejax.ops.pixels import luminance, quantize
from scenejax.ops.products import exact_einsum, exact_matmul
from scenejax.ops.resample import gaussian_blur, lower_resolution

Picture = Float[Array, "h w c"]

_TO_YCBCR = np.array(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32
)


def low_resolution(key: PRNGKeyArray, image: Picture, strength: float) -> Picture:
    """Shrinks by 1 + 3 × strength, and enlarges back."""
    return lower_resolution(image[None], 1 + 3 * strength)[0]


def blur(key: PRNGKeyArray, image: Picture, strength: float) -> Picture:
    """A Gaussian with σ = 4 × strength pixels."""
    return gaussian_blur(image, 4 * strength)


def noise(key: PRNGKeyArray, image: Picture, strength: float) -> Picture:
    """A sensor's read noise and shot noise. At middle grey, σ = 0.15 × strength."""
    return image + 0.15 * strength * jnp.sqrt(0.5 + image) * jax.random.normal(key, image.shape)


@cache
def _jpeg_tables(quality: int) -> Float[np.ndarray, "3 8 8"]:
    content = io.BytesIO()
    Image.new("RGB", (8, 8)).save(content, "jpeg", quality=quality)
    tables = Image.open(content).quantization  # type: ignore[attr-defined]
    return np.array([tables[0], tables[1], tables[1]], np.float32).reshape(3, 8, 8)


def jpeg(key: PRNGKeyArray, image: Picture, strength: float) -> Picture:
    """JPEG's rounding of 8 × 8 cosine coefficients, at quality 100 × 0.05^strength, and full chroma."""
    (height, width, channels), at = image.shape, np.arange(8)
    cosines = np.cos(np.pi * at[:, None] * (at[None] + 0.5) / 8) / np.where(at, 2, np.sqrt(8))[:, None]
    mixing = _TO_YCBCR if channels == 3 else np.ones((1, 1), np.float32)
    padded = jnp.pad(255 * image - 128, [(0, -height % 8), (0, -width % 8), (0, 0)], "edge")
    blocks = exact_matmul(padded, mixing.T).reshape(len(padded) // 8, 8, -1, 8, channels)
    steps = _jpeg_tables(round(100 * 0.05**strength))[None, None, :channels]
    rounded = jnp.round(exact_einsum("uy,aybxc,vx->abcuv", cosines, blocks, cosines) / steps) * steps
    rebuilt = exact_einsum("uy,abcuv,vx->aybxc", cosines, rounded, cosines).reshape(padded.shape)
    return (exact_matmul(rebuilt, np.linalg.inv(mixing).T)[:height, :width] + 128) / 255


def _smooth_field(key: PRNGKeyArray, image: Picture) -> Float[Array, "h w 1"]:
    return jax.image.resize(jax.random.uniform(key, (4, 4, 1)), (*image.shape[:2], 1), "cubic")


def haze(key: PRNGKeyArray, image: Picture, strength: float) -> Picture:
    """Scattering, I = J·t + A·(1 − t) with t = exp(−2.5 × strength × depth). Depth grows upward."""
    depth_key, air_key = jax.random.split(key)
    depth = jnp.linspace(0.8, 0.3, len(image))[:, None, None] + 0.4 * _smooth_field(depth_key, image)
    transmission = jnp.exp(-2.5 * strength * depth)
    return image * transmission + jax.random.uniform(air_key, minval=0.75, maxval=0.95) * (1 - transmission)


def rain(key: PRNGKeyArray, image: Picture, strength: float) -> Picture:
    """Bright slanted streaks, 15 pixels long, from 1% × strength of the pixels."""
    drop_key, slant_key = jax.random.split(key)
    drops = (jax.random.uniform(drop_key, (*image.shape[:2], 1)) < 0.01 * strength).astype(image.dtype)
    slant = jax.random.uniform(slant_key, minval=-0.5, maxval=0.5)
    streaks = sum(
        jnp.roll(drops, jnp.array([down, jnp.round(down * slant)], int), (0, 1)) for down in range(15)
    )
    return image + (1 - image) * jnp.minimum(gaussian_blur(streaks, 0.6), 0.8)  # type: ignore[arg-type]


def snow(key: PRNGKeyArray, image: Picture, strength: float) -> Picture:
    """Soft flakes of two sizes, under a white veil."""
    chances = jax.random.uniform(key, (2, *image.shape[:2], 1))
    small, large = (chances[i] < strength * share for i, share in enumerate((0.01, 0.001)))
    flakes = 6 * gaussian_blur(small.astype(image.dtype), 0.9) + 45 * gaussian_blur(
        large.astype(image.dtype), 2.4
    )
    return image + (1 - image) * jnp.minimum(flakes + 0.2 * strength, 1)


def low_light(key: PRNGKeyArray, image: Picture, strength: float) -> Picture:
    """Down to a fifth of the brightness, with deeper shadows and some noise."""
    return noise(key, 0.2**strength * image ** (1 + strength / 2), 0.1 * strength)


def thermal(key: PRNGKeyArray, image: Picture, strength: float) -> Picture:
    """The look of a thermal camera: grey, soft and flat, with striped columns. It knows nothing of heat."""
    stripe_key, drift_key, noise_key = jax.random.split(key, 3)
    grey = gaussian_blur(luminance(image), 2 * strength)
    flat = (
        0.5 + (grey - 0.5) * (1 - 0.6 * strength) + 0.15 * strength * (_smooth_field(drift_key, image) - 0.5)
    )
    striped = flat + 0.015 * strength * jax.random.normal(stripe_key, (1, image.shape[1], 1))
    return jnp.broadcast_to(noise(noise_key, striped, 0.1 * strength), image.shape)


DEGRADATIONS: dict[str, Callable[[PRNGKeyArray, Picture, float], Picture]] = {
    each.__name__: each for each in (low_resolution, blur, noise, jpeg, haze, rain, snow, low_light, thermal)
}


def degrade_images(key: PRNGKeyArray, images: Float[Array, "n h w c"], name: str, strength: float) -> Array:
    """One of `DEGRADATIONS` on a batch, in 8 bits. An image's randomness depends on it and `key` alone.

    >>> degrade_images(key, images, "haze", 0.5).shape
    (4, 32, 32, 1)
    """
    chex.assert_shape(images, (None, None, None, {1, 3}))

    def one(image: Picture) -> Picture:
        levels = jnp.round(255 * image).astype(jnp.uint32).ravel()
        own_key = jax.random.fold_in(key, (levels * jnp.arange(1, len(levels) + 1, dtype=jnp.uint32)).sum())
        return DEGRADATIONS[name](own_key, image, strength)

    return quantize(jax.vmap(one)(images)) if strength else images
