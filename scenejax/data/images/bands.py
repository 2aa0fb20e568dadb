"""Which bands of an image are shown, and which axis of an array holds them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from scenejax.data.images.deep_pixels import Samples
from scenejax.errors import InputError

Bands = tuple[int, ...]
BandsLike = str | int | Iterable[int]

NAME_THE_BANDS = "Name one band or three, counted from 1, as in --bands 3,2,1 or bands=(3, 2, 1)"
_MOST_USUAL_BANDS = 16


def parse_bands(bands: BandsLike | None) -> Bands | None:
    """Band numbers from the text of a flag, or from numbers.

    >>> parse_bands("3, 2, 1"), parse_bands(4)
    ((3, 2, 1), (4,))
    """
    if bands is None:
        return None
    parts = bands.replace(",", " ").split() if isinstance(bands, str) else bands
    words = [str(part) for part in (parts if isinstance(parts, Iterable) else [parts])]
    if len(words) not in (1, 3) or not all(word.isdecimal() and int(word) > 0 for word in words):
        raise InputError(f"The bands are {bands!r}. {NAME_THE_BANDS}.")
    return tuple(map(int, words))


def shown_bands(count: int, bands: Bands | None, own: Bands | None = None) -> Bands:
    """The `bands` asked for; or else the image's `own` colours and alpha; or else what its count suggests."""
    if bands and max(bands) > count:
        raise InputError(f"band {max(bands)} is needed, but the image has only {count}")
    if not (bands or own or count in (1, 3, 4)):
        raise InputError(
            f"the image has {count} bands, and does not say which are red, green and blue. {NAME_THE_BANDS}"
        )
    return bands or own or (1, 2, 3)[:count]


def with_bands(samples: Samples, bands: Bands | None) -> Samples:
    """Samples whose second or fourth band, if it is the last, is alpha unless `bands` are asked for."""
    count = samples.values.shape[-1]
    if bands is None and count <= 4:
        return samples
    chosen = samples.values[..., np.subtract(shown_bands(count, bands), 1)]
    return samples._replace(values=chosen, profile=None)


def bands_last(array: Any) -> np.ndarray:
    """One image as `(height, width, bands)`. Of the first and last axes, the shorter holds the bands."""
    values = np.asanyarray(array)
    if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "buif":
        raise InputError(
            f"Got an array of {values.dtype} with shape {values.shape}; an image is numbers with shape "
            "(height, width), (height, width, bands) or (bands, height, width)."
        )
    if values.ndim == 2:
        return values[..., None]
    is_first = values.shape[-1] not in (1, 3, 4) and len(values) < values.shape[-1]
    return np.moveaxis(values, 0, -1) if is_first else values


def array_samples(array: np.ndarray, bands: Bands | None) -> Samples:
    """An array says nothing about its bands, so a fourth one is alpha only if it looks like alpha."""
    count = array.shape[-1]
    if bands or not (count in (1, 3) or (count == 4 and _looks_like_alpha(np.asarray(array[..., 3])))):
        array = array[..., np.subtract(shown_bands(count, bands), 1)]
    missing = np.asarray(np.ma.getmaskarray(array).any(-1)) if np.ma.is_masked(array) else None
    return Samples(np.asarray(array), missing)


def _looks_like_alpha(band: np.ndarray) -> bool:
    """It is constant, or most of it is fully transparent or fully opaque."""
    top = band.max()
    return bool(top == band.min() or (top in (1, 255, 65535) and ((band == 0) | (band == top)).mean() > 0.5))


def is_batch(
    shape: tuple[int, ...], prepared: tuple[int, int, int], bands: Bands | None, in_list: bool
) -> bool:
    """Whether an array holds several images, for a model that takes `prepared` images and `bands`."""
    if len(shape) != 3:
        return len(shape) == 4
    first, height, last = shape
    if bands or last in (1, 3, 4) or (last <= _MOST_USUAL_BANDS and last < min(first, height)):
        return False
    if (height, last, 1) == prepared or not (first == 3 or (first == 4 and prepared[2] == 3)):
        return True
    if not in_list:
        raise InputError(
            f"An array of shape {shape} could be one image with its channels first, or {first} grey images. "
            "For one image, pass array[None]. For grey images, pass array[..., None]."
        )
    return False
