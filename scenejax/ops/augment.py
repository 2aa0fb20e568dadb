"""Random views of training images."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, Shaped


def random_view(key: PRNGKeyArray, images: Float[Array, "n h w c"], zoom: float) -> Float[Array, "n h w c"]:
    """Enlarges a random crop of each image, whose sides are at least about `zoom` of the whole.

    Half of the images are mirrored. Interpolation is two matrix products, which beats a gather everywhere.
    """
    n, height, width, _ = images.shape
    side_key, aspect_key, place_key, mirror_key = jax.random.split(key, 4)
    side = jax.random.uniform(side_key, (n, 1), minval=zoom, maxval=1)
    sides = jnp.minimum(side * jnp.exp(jax.random.uniform(aspect_key, (n, 2), minval=-0.12, maxval=0.12)), 1)
    starts = jax.random.uniform(place_key, (n, 2)) * (1 - sides)

    def positions(axis: int, length: int) -> Float[Array, "n length"]:
        centres = starts[:, axis, None] * length + (jnp.arange(length) + 0.5)[None] * sides[:, axis, None]
        return jnp.clip(centres - 0.5, 0, length - 1)

    def weights(at: Float[Array, "n length"]) -> Float[Array, "n length length"]:
        return jnp.maximum(1 - jnp.abs(at[..., None] - jnp.arange(at.shape[1])[None, None]), 0)

    columns = positions(1, width)
    columns = jnp.where(jax.random.bernoulli(mirror_key, shape=(n, 1)), columns[:, ::-1], columns)
    tall = jnp.einsum("nah,nhwc->ncaw", weights(positions(0, height)), images)
    return jnp.einsum("ncaw,nbw->ncab", tall, weights(columns)).transpose(0, 2, 3, 1)


def crop_patches(
    images: Shaped[Array, "n h w c"], which: Int[Array, " m"], corners: Int[Array, "m 2"], side: int
) -> Shaped[Array, "m side side c"]:
    """Square patches of the images `which`. Beyond an image's edge, the edge pixel repeats."""
    rows, columns = (
        jnp.clip(corners[:, axis, None] + jnp.arange(side)[None], 0, images.shape[axis + 1] - 1)
        for axis in (0, 1)
    )
    return images[which[:, None, None], rows[:, :, None], columns[:, None, :]]
