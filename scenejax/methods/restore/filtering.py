"""Restoring filters that learn nothing."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from scenejax.methods.restore.tiles import filter_in_tiles
from scenejax.ops.pixels import luminance

Images = Float[Array, "n h w c"]

_LEVELS = 256
_GUIDE_SHRINK = 4
_MOST_SKY_SAMPLES = 128


def bilateral(images: Images, radius: int, sigma_color: float, sigma_space: float) -> Images:
    """The mean over a disc, weighted by nearness in place and in colour (Tomasi and Manduchi 1998).

    As in OpenCV, a colour difference is the sum of the channels' absolute differences.
    """
    # Two pixels give each other the same weight, so half of the disc is enough.
    disc = [(y, x - radius) for y, x in np.ndindex(radius + 1, 2 * radius + 1)]
    half = np.array([at for at in disc if at > (0, 0) and np.hypot(*at) <= radius], np.int32)
    nearness = np.float32(-0.5 * (half**2).sum(1) / sigma_space**2)

    def one_tile(tile: Images) -> Float[Array, "n h2 w2 c"]:
        # In flat planes a neighbour is a fixed step away, and the vector lanes stay full.
        n, height, width, channels = tile.shape
        planes = tile.reshape(-1, channels).T
        steps, reach = half[:, 0] * width + half[:, 1], radius * (width + 1)
        length = planes.shape[1] - reach

        def weight(offset: tuple[Array, Array]) -> Array:
            cut = partial(lax.dynamic_slice, planes, slice_sizes=(1, length), allow_negative_indices=False)
            apart = sum(jnp.abs(cut((c, offset[0]))[0] - planes[c, :length]) for c in range(channels))
            return jnp.exp(jnp.maximum(-0.5 * sigma_color**-2 * apart**2 + offset[1], -60))

        def moved(plane: Array, step: int) -> Array:
            return plane[reach + step : length + step]

        # Without these two loops, XLA would compute each weight again wherever it is used.
        weights = lax.map(weight, (steps, nearness))
        terms = [
            (moved(w, min(s, 0)), s) for w, step in zip(weights, steps, strict=True) for s in (step, -step)
        ]
        sums = lax.map(lambda plane: sum((w * moved(plane, s) for w, s in terms), moved(plane, 0)), planes)
        means = jnp.pad(sums / sum((w[None] for w, _ in terms), 1.0), [(0, 0), (0, 2 * reach)])
        return jnp.moveaxis(means.reshape(channels, n, height, width), 0, -1)[:, : -2 * radius, : -2 * radius]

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
    curves = ((jnp.cumsum(kept + each, 1) + extra) / area).reshape(tiles, tiles, _LEVELS)

    # One look-up fetches the values of all four tiles whose centres surround a pixel.
    edged = jnp.pad(curves, [(1, 1), (1, 1), (0, 0)], "edge")
    corners = jnp.stack([edged[i : i + tiles + 1, j : j + tiles + 1] for i, j in np.ndindex(2, 2)], -1)
    row, down = np.divmod(np.arange(image.shape[0])[:, None] / rows + 0.5, 1)
    column, across = np.divmod(np.arange(image.shape[1])[None] / columns + 0.5, 1)
    at = jnp.int32(row * (tiles + 1) * _LEVELS) + jnp.int32(column * _LEVELS) + levels
    four = corners.reshape(-1, 4).at[at].get(mode="promise_in_bounds", wrap_negative_indices=False)
    top, bottom = (four[..., i] + jnp.float32(across) * (four[..., i + 1] - four[..., i]) for i in (0, 2))
    return top + jnp.float32(down) * (bottom - top)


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

    def dark(x: Images) -> Float[Array, "n h w 1"]:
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
