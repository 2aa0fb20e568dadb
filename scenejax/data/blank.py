"""Images that decode to one flat colour."""

import numpy as np
from jaxtyping import Int

from scenejax.data.dataset import Data

# Calm water and fog are nearly flat, but a sensor's noise keeps them from repeating one exact colour.
_SAME_COLOUR = 0.995
# Within this many levels of black or white, faint noise is no sign of a picture.
_NEAR_THE_END = 3
_SAMPLED_SIDE, _ROWS_AT_ONCE = 64, 256


def blank_rows(data: Data) -> Int[np.ndarray, " n"]:
    """The rows whose images are one colour almost everywhere, or are all but black or all but white."""
    step, is_blank = max(data.shape[0] // _SAMPLED_SIDE, 1), np.zeros(len(data), bool)
    for start in range(0, len(data), _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(data)))
        images = data.stored(rows)[:, ::step, ::step]
        images = images if images.dtype == np.uint8 else np.round(255 * images)
        pixels = np.ascontiguousarray(np.moveaxis(images, -1, 1)).reshape(len(rows), data.shape[-1], -1)
        usual = np.sort(pixels, kind="stable")[..., pixels.shape[-1] // 2, None]
        tests = pixels == usual, pixels <= _NEAR_THE_END, pixels >= 255 - _NEAR_THE_END
        is_blank[rows] = np.max([test.all(1).mean(1) for test in tests], 0) >= _SAME_COLOUR
    return np.flatnonzero(is_blank)
