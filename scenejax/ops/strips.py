"""Running a local filter on strips of images, so that its intermediate maps stay in a CPU's cache."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

_PIXELS_PER_STRIP = 2**14


def filter_in_strips(
    function: Callable[[Array], Array], images: Float[Array, "n h w c"], margin: int
) -> Float[Array, "n h w c2"]:
    """Applies an unpadded filter that loses `margin` pixels on each side. Edges repeat; no seams show."""
    n, height, width, channels = images.shape
    strips = -(-height // max(_PIXELS_PER_STRIP // width, 2 * margin, 1))
    rows = -(-height // strips)
    below = margin + strips * rows - height
    padded = jnp.pad(images, [(0, 0), (margin, below), (margin, margin), (0, 0)], "edge")

    def one_strip(index: Array) -> Array:
        corner = (index // strips, index % strips * rows, 0, 0)
        return function(lax.dynamic_slice(padded, corner, (1, rows + 2 * margin, padded.shape[2], channels)))

    def by_strips() -> Array:
        return lax.map(one_strip, jnp.arange(n * strips)).reshape(n, strips * rows, width, -1)

    return lax.platform_dependent(cpu=by_strips, default=lambda: function(padded))[:, :height]
