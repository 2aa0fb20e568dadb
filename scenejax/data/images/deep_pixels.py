"""One rule that brings 16-bit and float pixels to 8 bits, for files, arrays and video alike."""

from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Shaped, UInt8

from scenejax.errors import InputError

# A picture that spans at least this share of its type's range is shown as it is.
_ORDINARY_SPAN = 0.25
_SAMPLED_BLOCKS = 300
_PIXELS_AT_ONCE = 2**20
# What programs write for "no data", often without saying so.
_FILLS, _HUGE_FILL = (0, 65535, 32767, -9999, -32767, -32768), 1e30


class Samples(NamedTuple):
    """Values as a file holds them: one band or three, and then perhaps alpha."""

    values: Shaped[np.ndarray, "h w channels"]
    missing: Bool[np.ndarray, "h w"] | None = None
    profile: bytes | None = None
    orientation: int = 1


class Tones(NamedTuple):
    """An image's 0.5th, 25th, 50th, 75th and 99.5th percentiles, and the full range that they suggest."""

    low: float
    lower: float
    middle: float
    upper: float
    high: float
    top: float
    has_8_bit_levels: bool

    @property
    def fits(self) -> bool:
        return self.low >= -0.2 * self.top and self.high <= 1.5 * self.top

    @property
    def is_8_bit_picture(self) -> bool:
        """Divided by 255 or multiplied by 257. Whole numbers up to 255 could also be a dark measurement."""
        return self.fits and self.has_8_bit_levels and self.top != 255 and self.low < self.high

    @property
    def window(self) -> tuple[float, float]:
        """The values that become black and white when the image is on its own."""
        is_ordinary = self.high - self.low >= _ORDINARY_SPAN * self.top or self.has_8_bit_levels
        return (0, self.top) if self.fits and is_ordinary else (self.low, self.high)


@dataclass(frozen=True)
class Scale:
    """How a set's 16-bit or float values become 8 bits: `low` is black and `high` is white.

    Attributes:
        span: Set if one image covers little of that range. The window then follows each image, and shows
            at least this many units.
        level_share: With `span`, the share of the grey range that still tells a low image from a high one.
    """

    low: float
    high: float
    span: float | None = None
    level_share: float = 0

    def __post_init__(self) -> None:
        is_finite = np.isfinite([value or 0 for value in astuple(self)]).all()
        if not (is_finite and self.low < self.high and 0 <= self.level_share < 1):
            raise InputError(f"{self} is not a scale: its values must be finite, and low must be below high.")

    def window(self, tones: Tones) -> tuple[float, float]:
        """The values of an image that become black and white."""
        width = self.high - self.low
        if tones.is_8_bit_picture or (tones.fits and tones.top == 1 and self.high > 100):
            return tones.window  # It is in other units than the set.
        if self.span is not None:
            centre, shown = (tones.low + tones.high) / 2, max(self.span, tones.high - tones.low)
            spare = shown * self.level_share / (1 - self.level_share)
            level = float(np.clip((centre - self.low) / width, 0, 1))
            return centre - shown / 2 - level * spare, centre + shown / 2 + (1 - level) * spare
        if self.low <= tones.lower and tones.upper <= self.high:
            return self.low, self.high
        if not self.low - width <= tones.middle <= self.high + width and tones.low < tones.high:
            return tones.window
        # Over a quarter of the image would be lost. The window slides until it meets either end of it.
        shift = float(np.median([0, tones.low - self.low, tones.high - self.high]))
        return self.low + shift, self.high + shift


def to_8_bits(samples: Samples, scale: Scale | None = None) -> UInt8[np.ndarray, "h w channels"]:
    """With no `scale`, ordinary pictures keep their tones, and narrow ranges are stretched."""
    values = samples.values
    if values.dtype == np.uint8:
        return values
    tones = tones_of(live_values(samples), values.dtype)
    low, high = tones.window if scale is None else scale.window(tones)
    colours, pixels = _colour_count(values), np.empty(values.shape, np.uint8)
    alpha_top = _nominal_top(float(np.fmax.reduce(values[..., colours:], None, initial=0)), values.dtype)
    step = max(_PIXELS_AT_ONCE // values.shape[1], 1)
    for rows in (slice(top, top + step) for top in range(0, len(values), step)):
        shown = _measured(samples, rows)
        shown = np.where(np.isfinite(shown), shown, tones.middle)
        pixels[rows, :, :colours] = np.round(np.clip((shown - low) / ((high - low) or 1), 0, 1) * 255)
        alpha = np.nan_to_num(values[rows, :, colours:].astype(np.float32))
        pixels[rows, :, colours:] = np.round(255 * np.clip(alpha / alpha_top, 0, 1))
    return pixels


def tones_of(live: Float[np.ndarray, " n"], dtype: np.dtype) -> Tones:
    low, lower, middle, upper, high = np.percentile(live, [0.5, 25, 50, 75, 99.5])
    top = _nominal_top(high, dtype)
    levels = live * (255 / top)
    return Tones(low, lower, middle, upper, high, top, bool(np.abs(levels - np.round(levels)).max() < 1e-3))


def live_values(samples: Samples) -> Float[np.ndarray, " n"]:
    """A sample of the measured pixels, less those that lie far outside the medians of all 3 × 3 blocks."""
    rows, columns = (
        np.minimum(
            np.arange(0, length, max(3, length // _SAMPLED_BLOCKS))[:, None] + np.arange(3), length - 1
        )
        for length in samples.values.shape[:2]
    )
    blocks = _without_fill(_measured(samples, (rows[:, None, :, None], columns[None, :, None, :])))
    finite = blocks[np.isfinite(blocks)]
    if not finite.size:
        raise InputError("the image is blank: every pixel is NaN or is marked as having no data")
    medians = np.median(np.where(np.isfinite(blocks), blocks, np.median(finite)), (2, 3))
    low, high = np.percentile(medians, [0.2, 99.8])
    live = finite[(finite >= 2 * low - high) & (finite <= 2 * high - low)]
    return live if low < high and live.size else finite


def _nominal_top(high: float, dtype: np.dtype) -> float:
    # Resampled pictures overshoot a little.
    return 1 if high <= 1.5 and dtype.kind in "bf" else 255 if high <= 300 else 65535


def _colour_count(values: np.ndarray) -> int:
    return 1 if values.shape[-1] < 3 else 3


def _measured(samples: Samples, where: slice | tuple[np.ndarray, ...]) -> np.ndarray:
    """The colours at some places, with NaN where they are missing or fully transparent."""
    with np.errstate(over="ignore"):
        values = samples.values[where].astype(np.float32)
    colours, alpha = np.split(values, [_colour_count(values)], -1)
    if (alpha > 0).any():
        colours[~(alpha[..., 0] > 0)] = np.nan
    if samples.missing is not None:
        colours[samples.missing[where]] = np.nan
    return colours


def _without_fill(values: np.ndarray) -> np.ndarray:
    """A usual fill value that stands apart from all other values is not a measurement."""
    is_fill = np.isin(values, _FILLS) | (np.abs(values) > _HUGE_FILL)
    others = values[~is_fill & np.isfinite(values)]
    if not is_fill.any() or not others.size or not (margin := np.ptp(others) / 4):
        return values
    return np.where((values < others.min() - margin) | (values > others.max() + margin), np.nan, values)
