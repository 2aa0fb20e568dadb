"""Scoring restored photos as the super-resolution papers do."""

import time
from functools import partial
from pathlib import Path

import dm_pix
import jax
import numpy as np
from jaxtyping import Float

from scenejax.apps.runs.experiment import Results
from scenejax.data.images.decoding import read_image
from scenejax.errors import InputError
from scenejax.model.fitted import Model
from scenejax.ops.pixels import luminance, psnr

_LEAST_SIDE = 32
_CROP, _CROPPED_PHOTOS = 48, 5

Plane = Float[np.ndarray, "1 h w 1"]
Square = tuple[int, slice, slice]


def studio_luma(file: Path) -> Plane:
    """The Y of BT.601, from 16 to 235, in 8 bits. A grey photo is taken as it is."""
    pixels = np.atleast_3d(np.asarray(read_image(file), np.float32))
    if min(pixels.shape[:2]) < _LEAST_SIDE:
        raise InputError(f"{file}: it is smaller than {_LEAST_SIDE} × {_LEAST_SIDE} pixels")
    luma = pixels if pixels.shape[-1] == 1 else np.round(16 + 219 / 255 * luminance(pixels))  # type: ignore[arg-type]
    return luma[None] / np.float32(255)


def restore_timed(model: Model, poor: list[Plane]) -> tuple[list[Plane], float]:
    """The restored photos, and the mean seconds for one, once compiled."""
    restore = partial(jax.jit(model.pipeline.apply), jax.device_put(model.state))
    restored = [np.asarray(restore(photo)) for photo in poor]
    began = time.perf_counter()
    for photo in poor[:_CROPPED_PHOTOS]:
        restore(photo).block_until_ready()
    return restored, (time.perf_counter() - began) / len(poor[:_CROPPED_PHOTOS])


@jax.jit
def _psnr_and_ssim(image: Plane, reference: Plane) -> tuple[jax.Array, jax.Array]:
    return psnr(image, reference)[0], dm_pix.ssim(image, reference)[0]  # type: ignore[arg-type,index]


def fidelity(restored: list[Plane], sharp: list[Plane], shave: int) -> Results:
    inner = (slice(None), slice(shave, -shave), slice(shave, -shave))
    means = np.mean([_psnr_and_ssim(a[inner], b[inner]) for a, b in zip(restored, sharp, strict=True)], 0)
    return {"psnr": float(means[0]), "ssim": float(means[1])}


def hardest_squares(sharp: list[Plane], poor: list[Plane]) -> list[Square]:
    """In each of the first photos, the square that lost most."""

    def hardest(loss: Plane) -> Square:
        tops, lefts = (range(0, max(length - _CROP, 1), 16) for length in loss.shape[1:3])
        squares = [(0, slice(y, y + _CROP), slice(x, x + _CROP)) for y in tops for x in lefts]
        return max(squares, key=lambda square: np.abs(loss[square]).sum())

    return [hardest(a - b) for a, b in zip(sharp[:_CROPPED_PHOTOS], poor, strict=False)]


def cropped(images: list[Plane], squares: list[Square]) -> list[np.ndarray]:
    return [np.round(255 * image[at]).astype(np.uint8) for image, at in zip(images, squares, strict=False)]
