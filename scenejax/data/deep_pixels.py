"""One rule that brings 16-bit and float pixels to 8 bits, for files and arrays alike."""

import numpy as np
from jaxtyping import Shaped, UInt8

from scenejax.errors import InputError

# A picture that spans at least this share of its type's range is shown as it is.
_ORDINARY_SPAN = 0.25
_SAMPLED_BLOCKS = 300


def to_8_bits(values: Shaped[np.ndarray, "h w *channels"]) -> UInt8[np.ndarray, "h w *channels"]:
    """Ordinary pictures keep their tones. Narrow ranges, as in thermal frames, are stretched."""
    if values.dtype == np.uint8:
        return values
    if values.ndim == 3 and values.shape[-1] in (2, 4):
        alpha = np.nan_to_num(values[..., -1:].astype(np.float32))
        opaque = np.where(alpha > 0, values[..., :-1], np.nan) if alpha.any() else values[..., :-1]
        shares = np.clip(alpha / _nominal_top(float(alpha.max()), values.dtype), 0, 1)
        colours = _windowed(opaque.astype(np.float32), values.dtype)
        return np.concatenate([colours, np.round(255 * shares).astype(np.uint8)], -1)
    return _windowed(values.astype(np.float32), values.dtype)


def _nominal_top(high: float, dtype: np.dtype) -> float:
    # Resampled pictures overshoot a little.
    return 1 if high <= 1.5 and dtype.kind in "bf" else 255 if high <= 300 else 65535


def _windowed(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    live = _live_values(values)
    low, middle, high = np.percentile(live, [0.5, 50, 99.5])
    top = _nominal_top(high, dtype)
    levels = live * (255 / top)
    fits = low >= -0.2 * top and high <= 1.5 * top
    if fits and (high - low >= _ORDINARY_SPAN * top or np.abs(levels - np.round(levels)).max() < 1e-3):
        low, high = 0, top
    values = np.where(np.isfinite(values), values, middle)
    return np.round(np.clip((values - low) / ((high - low) or 1), 0, 1) * 255).astype(np.uint8)


def _live_values(values: np.ndarray) -> np.ndarray:
    """A sample of the finite pixels, less those that lie far outside the medians of all 3 × 3 blocks."""
    rows, columns = (
        np.minimum(
            np.arange(0, length, max(3, length // _SAMPLED_BLOCKS))[:, None] + np.arange(3), length - 1
        )
        for length in values.shape[:2]
    )
    blocks = np.atleast_3d(values)[rows[:, None, :, None], columns[None, :, None, :]]
    finite = blocks[np.isfinite(blocks)]
    if not finite.size:
        raise InputError("the image has no finite pixel")
    medians = np.median(np.where(np.isfinite(blocks), blocks, np.median(finite)), (2, 3))
    low, high = np.percentile(medians, [0.2, 99.8])
    live = finite[(finite >= 2 * low - high) & (finite <= 2 * high - low)]
    return live if low < high and live.size else finite
