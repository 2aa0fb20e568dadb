"""Running a local filter on tiles of images, so that its intermediate maps stay small."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from scenejax.ops.forms import uses_cpu_forms

_CPU_TILE, _PLAIN_TILE = (64, 256), (1024, 1024)


def filter_in_tiles(
    function: Callable[[Array], Array],
    images: Float[Array, "n h w c"],
    margin: int,
    multiple: int = 1,
    border: str = "edge",
) -> Float[Array, "n h w c2"]:
    """Applies an unpadded filter that loses `margin` pixels on each side. No seams show.

    Tiles begin and end at a `multiple` of pixels. `border` is the `jnp.pad` mode beyond the image.
    """
    n, height, width, channels = images.shape
    most, together = (_CPU_TILE, 1) if uses_cpu_forms() else (_PLAIN_TILE, n)
    down, across = (
        -(-length // max(side, 4 * margin)) for length, side in zip((height, width), most, strict=True)
    )
    rows, columns = (
        -(-length // (count * multiple)) * multiple for length, count in ((height, down), (width, across))
    )
    below, right = margin + down * rows - height, margin + across * columns - width
    padded = jnp.pad(images, [(0, 0), (margin, below), (margin, right), (0, 0)], border)
    if (together, down, across) == (n, 1, 1):
        return function(padded)[:, :height, :width]

    def one_tile(index: Array) -> Array:
        corner = (index // (down * across), index // across % down * rows, index % across * columns, 0)
        shape = (together, rows + 2 * margin, columns + 2 * margin, channels)
        return function(lax.dynamic_slice(padded, corner, shape))

    tiles = lax.map(one_tile, jnp.arange(n // together * down * across))
    grid = tiles.reshape(n // together, down, across, together, rows, columns, -1).transpose(
        0, 3, 1, 4, 2, 5, 6
    )
    return grid.reshape(n, down * rows, across * columns, -1)[:, :height, :width]
