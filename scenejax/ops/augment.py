"""Other views of images: random ones for training, and fixed ones to average over."""

from typing import Any

import dm_pix
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from scenejax.ops.products import exact_einsum

Images = Float[Array, "n h w c"]
# For the rows and then the columns: where a crop begins and ends, from 0 to 1. Ending first mirrors it.
Boxes = Float[Array, "n 2 2"]


def enlarge_crops(images: Images, boxes: Boxes) -> Images:
    """Stretches a crop of each image to the whole size, bilinearly. Matrix products beat a gather here."""

    def weights(axis: int) -> Float[Array, "n length length"]:
        length = images.shape[axis + 1]
        begin, end = boxes[:, axis, :1], boxes[:, axis, 1:]
        at = jnp.clip(begin * length + (jnp.arange(length) + 0.5)[None] * (end - begin) - 0.5, 0, length - 1)
        return jnp.maximum(1 - jnp.abs(at[..., None] - jnp.arange(length)[None, None]), 0)

    tall = exact_einsum("nah,nhwc->ncaw", weights(0), images)
    return exact_einsum("ncaw,nbw->ncab", tall, weights(1)).transpose(0, 2, 3, 1)


def random_view(key: PRNGKeyArray, images: Images, zoom: float, mirror: bool = True) -> Images:
    """Enlarges a random crop of each image, whose sides are at least about `zoom` of the whole."""
    n = len(images)
    side_key, aspect_key, place_key, mirror_key = jax.random.split(key, 4)
    side = jax.random.uniform(side_key, (n, 1), minval=zoom, maxval=1)
    sides = jnp.minimum(side * jnp.exp(jax.random.uniform(aspect_key, (n, 2), minval=-0.12, maxval=0.12)), 1)
    begins = jax.random.uniform(place_key, (n, 2)) * (1 - sides)
    boxes = jnp.stack([begins, begins + sides], -1)
    mirrored = jax.random.bernoulli(mirror_key, 0.5 * mirror, (n, 1, 1)) & np.array([[[False], [True]]])
    return enlarge_crops(images, jnp.where(mirrored, boxes[..., ::-1], boxes))


def random_tone(key: PRNGKeyArray, images: Images, strength: float) -> Images:
    """Lightens or darkens the middle tones of each image: x + c·x·(1 − x), with |c| up to `strength`."""
    bend = jax.random.uniform(key, (len(images), 1, 1, 1), minval=-strength, maxval=strength)
    return images + bend * images * (1 - images)


def mixup(
    key: PRNGKeyArray, images: Images, targets: Float[Array, "n classes"], most: float
) -> tuple[Images, Float[Array, "n classes"]]:
    """Blends a share of up to `most` of another image and its target into each (Zhang et al. 2018)."""
    share_key, partner_key = jax.random.split(key)
    shares = most * jax.random.uniform(share_key, (len(images), 1)) ** 2
    partners = jnp.roll(jnp.arange(len(images)), jax.random.randint(partner_key, (), 1, len(images)))
    blended = images + shares[..., None, None] * (images[partners] - images)
    return blended, targets + shares * (targets[partners] - targets)


def fixed_boxes(side: float, mirror: bool) -> Float[np.ndarray, "views 2 2"]:
    """The whole image, then its centre and four corners with this side, each followed by its mirror image."""
    low, high, middle = (0, side), (1 - side, 1), ((1 - side) / 2, (1 + side) / 2)
    crops = [((0, 1), (0, 1)), (middle, middle), (low, low), (high, high), (low, high), (high, low)]
    turns = (1, -1) if mirror else (1,)
    return np.array([(rows, columns[::turn]) for rows, columns in crops for turn in turns], np.float32)


def crop_patches(
    images: Shaped[Array, "n h w c"], which: Int[Array, " m"], corners: Int[Array, "m 2"], side: int
) -> Shaped[Array, "m side side c"]:
    """Square patches of the images `which`. Beyond an image's edge, the edge pixel repeats."""
    rows, columns = (
        jnp.clip(corners[:, axis, None] + jnp.arange(side)[None], 0, images.shape[axis + 1] - 1)
        for axis in (0, 1)
    )
    return images[which[:, None, None], rows[:, :, None], columns[:, None, :]]


def flip_and_rotate(image: Float[Array, "h w c"], flips: Bool[Array, "2"], degrees: Any) -> Array:
    """Reverses the rows and the columns where `flips` says so, then rotates. Corners fill by reflection."""
    image = jnp.where(flips[0], image[::-1], image)
    image = jnp.where(flips[1], image[:, ::-1], image)
    with jax.default_matmul_precision("highest"):  # dm-pix finds each pixel's place by a product.
        return dm_pix.rotate(image, degrees * (np.pi / 180), mode="reflect")
