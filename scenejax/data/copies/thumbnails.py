"""Small grey versions of images, and resampling parts of them. Positions run from -0.5 to 0.5."""

from functools import cache

import numpy as np
from jaxtyping import Float, Float16, Int, UInt8
from PIL import Image

SIDE = 48
SYMMETRIES = 8
_POSITIONS = 1024

Thumbnails = Float16[np.ndarray, "n side side"]
Patches = Float[np.ndarray, "*n count count"]


def thumbnail(image: UInt8[np.ndarray, "h w c"]) -> Float16[np.ndarray, "side side"]:
    grey = Image.fromarray(image if image.shape[-1] == 3 else image[..., 0]).convert("F")
    return np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.BICUBIC, reducing_gap=2), np.float16)


def turned(images: np.ndarray, symmetries: Int[np.ndarray, " n"]) -> np.ndarray:
    """Bit 0 of a symmetry reverses the rows, bit 1 reverses the columns, and bit 2 then swaps the two."""
    images = images.copy()
    for bit in range(3):
        chosen = symmetries >> bit & 1 == 1
        images[chosen] = np.flip(images[chosen], bit + 1) if bit < 2 else images[chosen].swapaxes(1, 2)
    return images


def turned_points(points: Float[np.ndarray, "n 2"], symmetries: Int[np.ndarray, " n"]) -> np.ndarray:
    """Where points of images lie after `turned`."""
    points = np.where(symmetries[:, None] & (1, 2), -points, points)
    return np.where(symmetries[:, None] & 4, points[:, ::-1], points)


def grid(count: int) -> Float[np.ndarray, " count"]:
    """The centres of `count` pixels."""
    return (np.arange(count, dtype=np.float32) + 0.5) / count - 0.5


def resampled(
    images: Patches, centres: np.ndarray, sides: np.ndarray | float, count: int, blur: float
) -> Float[np.ndarray, "*boxes {count} {count}"]:
    """`count` × `count` samples of a box in each thumbnail, blurred by `blur` of the thumbnail's pixels."""
    positions = centres[..., None] + np.asarray(sides)[..., None] * grid(count)
    nearest = ((positions + 0.5) * _POSITIONS).astype(int).clip(0, _POSITIONS - 1)
    weights = _gaussians(_POSITIONS, SIDE, blur).take(nearest, 0)
    return weights[..., 0, :, :] @ images @ weights[..., 1, :, :].swapaxes(-1, -2)


def blurred(patches: Patches, blur: float) -> Patches:
    weights = _gaussians(patches.shape[-1], patches.shape[-1], blur)
    return weights @ patches @ weights.T


def spectrum(patches: Patches, frequencies: int) -> Float[np.ndarray, "*n frequencies frequencies"]:
    """The lowest cosine coefficients, with the edges faded out. Noise of deviation 1 gives about 1."""
    positions = grid(patches.shape[-1])
    basis = np.cos(np.pi * np.arange(frequencies, dtype=np.float32)[:, None] * (positions + 0.5))
    basis *= np.cos(np.pi * positions)
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    return basis @ patches @ basis.T


@cache
def _gaussians(outputs: int, inputs: int, blur: float) -> Float[np.ndarray, "outputs inputs"]:
    distances = (grid(outputs)[:, None] - grid(inputs)) * inputs / blur
    weights = np.exp(-0.5 * distances**2) * (np.abs(distances) < 5)  # Subnormal weights would be slow.
    return weights / weights.sum(1, keepdims=True)
