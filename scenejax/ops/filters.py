"""Restoring filters that learn nothing."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from scenejax.ops.pixels import luminance
from scenejax.ops.tiles import filter_in_tiles

Images = Float[Array, "n h w c"]

_LEVELS = 256
_GUIDE_SHRINK = 4
_MOST_SKY_SAMPLES = 128


def bilateral(images: Images, radius: int, sigma_color: float, sigma_space: float) -> Images:
    """The mean over a disc, weighted by nearness in place and in colour (Tomasi and Manduchi 1998).

    As in OpenCV, a colour difference is the sum of the channels' absolute differences.
    """
    offsets = [
        (y, x)
        for y, x in np.ndindex(2 * radius + 1, 2 * radius + 1)
        if np.hypot(y - radius, x - radius) <= radius
    ]

    def one_tile(tile: Images) -> Images:
        # With channels first, rows of pixels fill the vector lanes.
        planes, (height, width) = jnp.moveaxis(tile, -1, 0), np.subtract(tile.shape[1:3], 2 * radius)
        centre = planes[..., radius : radius + height, radius : radius + width]
        total, weights = jnp.zeros_like(centre), jnp.zeros_like(centre[0])
        for y, x in offsets:
            other = planes[..., y : y + height, x : x + width]
            apart = sum(jnp.abs(other[channel] - centre[channel]) for channel in range(len(planes)))
            far = ((y - radius) ** 2 + (x - radius) ** 2) / sigma_space**2
            weight = jnp.exp(jnp.maximum(-0.5 * (apart**2 * sigma_color**-2 + far), -60))
            total, weights = total + weight[None] * other, weights + weight
        return jnp.moveaxis(total / weights[None], 0, -1)

    return filter_in_tiles(one_tile, images, radius, border="reflect")


def clahe(image: Float[Array, "h w"], clip: float, tiles: int) -> Float[Array, "h w"]:
    """Contrast-limited adaptive histogram equalisation (Zuiderveld 1994), on 256 levels.

    No level of a tile's histogram may exceed `clip` times the mean; the excess is spread over all levels.
    """
    levels = jnp.round(jnp.clip(image, 0, 1) * (_LEVELS - 1)).astype(jnp.int32)
    padded = jnp.pad(levels, [(0, -length % tiles) for length in image.shape], "reflect")
    rows, columns = (length // tiles for length in padded.shape)
    tile_of = (np.arange(tiles).repeat(rows) * tiles)[:, None] + jnp.arange(tiles).repeat(columns)[None]
    counts = (
        jnp.zeros(tiles * tiles * _LEVELS, jnp.int32)
        .at[tile_of * _LEVELS + padded]
        .add(1, mode="promise_in_bounds")
    )
    area, every = rows * columns, jnp.arange(_LEVELS)[None]
    kept = jnp.minimum(counts.reshape(-1, _LEVELS), max(int(clip * area / _LEVELS), 1))
    each, rest = jnp.divmod(area - kept.sum(1, keepdims=True), _LEVELS)
    # Counts stay whole, as in OpenCV: what is left over goes to evenly spaced levels.
    extra = jnp.minimum(every // (_LEVELS // jnp.maximum(rest, 1)) + 1, rest)
    curves = ((jnp.cumsum(kept + each, 1) + extra) / area).ravel()

    def neighbours(length: int, side: int) -> list[tuple[Array, Array]]:
        at = np.arange(length) / side - 0.5
        pairs = (np.floor(at), 1 - at % 1), (np.floor(at) + 1, at % 1)
        return [(jnp.int32(tile.clip(0, tiles - 1)), jnp.float32(share)) for tile, share in pairs]

    return sum(  # type: ignore[return-value]
        down[:, None]
        * across[None]
        * curves.at[(row[:, None] * tiles + column[None]) * _LEVELS + levels].get(mode="promise_in_bounds")
        for row, down in neighbours(image.shape[0], rows)
        for column, across in neighbours(image.shape[1], columns)
    )


def _over_window(images: Images, radius: int, empty: float, combine: object) -> Images:
    for window in ((1, 2 * radius + 1, 1, 1), (1, 1, 2 * radius + 1, 1)):
        images = lax.reduce_window(images, empty, combine, window, (1, 1, 1, 1), "SAME")  # type: ignore[arg-type]
    return images


def guided_filter(guide: Images, source: Images, radius: int, epsilon: float, shrink: int = 1) -> Images:
    """Smooths `source` and keeps the edges of `guide` (He et al. 2010). Both have one channel.

    The coefficients are smooth, so they can be found at a resolution lower by `shrink` (He and Sun 2015).
    """
    small_guide, small = (each[:, ::shrink, ::shrink] for each in (guide, source))

    def mean(x: Images) -> Images:
        sums, count = (
            _over_window(each, max(radius // shrink, 1), 0.0, lax.add) for each in (x, 0 * x[:1] + 1)
        )
        return sums / count

    guide_mean, source_mean = mean(small_guide), mean(small)
    slope = (mean(small_guide * small) - guide_mean * source_mean) / (
        mean(small_guide**2) - guide_mean**2 + epsilon
    )
    a, b = (
        jax.image.resize(mean(x), guide.shape, "linear") for x in (slope, source_mean - slope * guide_mean)
    )
    return a * guide + b


def dehaze(images: Images, patch: int, omega: float, floor: float, radius: int) -> Images:
    """The dark channel prior (He et al. 2009): J = (I − A) / max(t, floor) + A, t = 1 − ω·dark(I / A)."""

    def dark(x: Images) -> Images:
        return _over_window(x.min(-1, keepdims=True), patch // 2, np.inf, lax.min)

    stride = -(-max(images.shape[1:3]) // _MOST_SKY_SAMPLES)
    haziness, colours = (
        x[:, ::stride, ::stride].reshape(len(x), -1, x.shape[-1]) for x in (dark(images), images)
    )
    haziest = lax.top_k(haziness[..., 0], max(haziness.shape[1] // 1000, 1))[1]
    air = jnp.maximum(jnp.take_along_axis(colours, haziest[..., None], 1).mean(1), 0.05)[:, None, None]
    transmission = guided_filter(
        luminance(images), 1 - omega * dark(images / air), radius, 1e-3, _GUIDE_SHRINK
    )
    return (images - air) / jnp.clip(transmission, floor, 1) + air
