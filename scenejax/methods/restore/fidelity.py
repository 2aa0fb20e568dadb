"""How close images are to their sharp originals."""

import jax
import numpy as np
from jaxtyping import Array, Float, UInt8

from scenejax.data.dataset import Data
from scenejax.ops.pixels import from_uint8, luminance, psnr


@jax.jit
def luma_psnr(images: UInt8[Array, "n h w c"], originals: UInt8[Array, "n h w c"]) -> Float[Array, " n"]:
    """Each image's PSNR in dB, on full-range luminance and with its border."""
    return psnr(luminance(from_uint8(images)), luminance(from_uint8(originals)))


def mean_psnr(data: Data) -> float:
    """The mean PSNR of data that has sharp originals."""
    return float(np.mean(luma_psnr(data.stored(), data.originals().stored())))
