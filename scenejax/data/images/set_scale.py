"""Learning one scale for a set of 16-bit or float images."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from scenejax.data.images.bands import Bands
from scenejax.data.images.cache import cached_for, read_each
from scenejax.data.images.deep_pixels import Samples, Scale, Tones, live_values, tones_of
from scenejax.data.images.memory_budget import reserved
from scenejax.data.images.opening import ImageLike, opened
from scenejax.errors import InputError

_MOST_IMAGES, _ENOUGH_SIDE = 256, 1024
_NEVER_DEEP = (".jpg", ".jpeg", ".webp", ".bmp", ".gif")
_VALUES_AN_IMAGE = 2048
# A set is shown as it is if it spans the first share of its full range, and starts below the second.
_ORDINARY_SPAN, _ORDINARY_LOW = 0.4, 0.35
_SENSOR_TOPS = (1023, 4095, 16383)
# In units of one image's range: levels drift if they differ by the first within a class and the set covers
# the second. A set of one band that covers the third would leave an image about 30 grey levels.
_WANDERING, _WIDE, _VERY_WIDE = 1.5, 2, 8
_LEVEL_SHARE = 0.4


class Summary(NamedTuple):
    """What the scale needs to know of one image. Every image gives equally many `values`."""

    tones: Tones
    values: Float[np.ndarray, " n"]
    dtype: np.dtype
    is_grey: bool


def scale_of(images: Sequence[ImageLike], labels: Sequence[str], bands: Bands | None) -> Scale | None:
    """The scale of some training images, from a sample that covers every class. That of files is cached."""
    by_class = [row for row in np.argsort(labels, kind="stable") if _may_be_deep(images[row])]
    count = min(len(by_class), _MOST_IMAGES)
    sample = [by_class[place * len(by_class) // count] for place in range(count)]
    images, labels = [images[row] for row in sample], [labels[row] for row in sample]

    def learn() -> Scale | None:
        results = read_each(lambda row: _summary(images[row], bands), count, "Measuring the scale")
        # Decoding meets an unreadable image again, and lists it with the other faults.
        deep = {row: result for row, result in enumerate(results) if isinstance(result, Summary)}
        return _learn_scale(list(deep.values()), [labels[row] for row in deep])

    def build(folder: Path) -> None:
        (folder / "scale.json").write_text(json.dumps(learn(), default=asdict), encoding="utf-8")

    def read(folder: Path) -> Scale | None:
        fields = json.loads((folder / "scale.json").read_bytes())
        return None if fields is None else Scale(**fields)

    files = [image for image in images if isinstance(image, Path)]
    if not any(map(is_deep, images)):
        return None
    return cached_for(files, ["scale", labels, bands], build, read) if len(files) == count else learn()


def _may_be_deep(image: ImageLike) -> bool:
    return not isinstance(image, Path) or image.suffix.lower() not in _NEVER_DEEP


def is_deep(image: ImageLike) -> bool:
    """Whether it is readable and has more than 8 bits a channel."""
    try:
        with opened(image) as picture:
            return picture.is_deep
    except InputError:
        return False


def _summary(image: ImageLike, bands: Bands | None) -> Summary | None:
    with opened(image, bands, _ENOUGH_SIDE) as picture, reserved(picture.memory):
        samples = picture.decode() if picture.is_deep else None
        return (
            _summarise(samples) if isinstance(samples, Samples) and samples.values.dtype != np.uint8 else None
        )


def _summarise(samples: Samples) -> Summary:
    live, values = live_values(samples), samples.values
    quantiles = np.sort(live)[np.linspace(0, len(live) - 1, _VALUES_AN_IMAGE).astype(int)]
    is_grey = values.shape[-1] < 3 or np.array_equal(values[..., 0], values[..., 1], equal_nan=True)
    return Summary(tones_of(live, values.dtype), quantiles, values.dtype, is_grey)


def _learn_scale(images: Sequence[Summary], labels: Sequence[str]) -> Scale | None:
    """`None` if the images are only 8-bit pictures in a wider type, which need no scale."""
    if all(image.tones.has_8_bit_levels and image.tones.fits for image in images):
        return None
    rows = [row for row, image in enumerate(images) if not image.tones.is_8_bit_picture]
    images, classes = [images[row] for row in rows], np.array(labels)[rows]
    pooled = np.concatenate([image.values for image in images])
    whole = tones_of(pooled, np.result_type(*{image.dtype for image in images}))
    low, high = float(whole.low), float(whole.high)
    if low == high:
        return None
    spans = [image.tones.high - image.tones.low for image in images]
    usual, wide = map(float, np.percentile(spans, [50, 75]))
    if usual and high - low > _WIDE * wide:
        levels = np.array([image.tones.middle for image in images])
        if _spread_within_classes(levels, classes) > _WANDERING * wide:
            return Scale(low, high, usual)
        if high - low > _VERY_WIDE * wide and all(image.is_grey for image in images):
            return Scale(low, high, usual, _LEVEL_SHARE)
    # Cameras and scanners keep 10, 12 or 14 bits in a 16-bit file.
    top = min([whole.top, *(top for top in _SENSOR_TOPS if high <= top)])
    is_ordinary = whole.fits and high - low >= _ORDINARY_SPAN * top and low <= _ORDINARY_LOW * top
    return Scale(0, top) if is_ordinary else Scale(low, high)


def _spread_within_classes(levels: Float[np.ndarray, " n"], classes: np.ndarray) -> float:
    """How far the levels of one class's images lie apart, in the usual class."""
    members = (levels[classes == name] for name in np.unique(classes))
    return float(
        np.median([np.ptp(np.percentile(each, [5, 95])) for each in members if len(each) > 1] or [0])
    )
