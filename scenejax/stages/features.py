"""What the heads do alike to their features: checking, standardising, and keeping support rows."""

import math
from collections.abc import Iterator

import numpy as np
from jaxtyping import Array, Float, PyTree

from scenejax.data.dataset import Data
from scenejax.errors import InputError
from scenejax.stages.trained import Diverged

# Past this, a kernel's n × n matrix takes too long to factorise, and Nyström's approximation takes over.
MOST_EXACT_ROWS = 6000
MOST_FEATURES = 200_000
_VALUES_PER_PART = 2**24
_MOST_ROWS_PER_PART = 2048


def feature_count(data: Data) -> int:
    if (count := math.prod(data.shape)) > MOST_FEATURES:
        raise InputError(f"The head got {count} features; the most is {MOST_FEATURES}.")
    return count


def flat_rows(data: Data) -> Float[np.ndarray, "n d"]:
    x = data.array().reshape(len(data), -1).astype(np.float32, copy=False)
    if not np.isfinite(x.sum(dtype=np.float32)):
        raise Diverged("The features that reach the head are not all finite.")
    return x


def in_parts(data: Data) -> Iterator[Data]:
    """The rows in order, few enough at a time to hold in memory."""
    size = int(np.clip(_VALUES_PER_PART // math.prod(data.shape), 256, _MOST_ROWS_PER_PART))
    return (data.take(np.arange(start, min(start + size, len(data)))) for start in range(0, len(data), size))


def standardization(data: Data, each_feature: bool) -> dict[str, np.ndarray]:
    """What centres the rows and gives them a mean squared length of 1, and `each_feature` a like spread."""
    sums, shift = np.zeros((2, feature_count(data))), flat_rows(data.sample(64)).mean(0)
    for part in in_parts(data):
        shifted = flat_rows(part) - shift
        sums += shifted.sum(0), np.einsum("nd,nd->d", shifted, shifted)
    offset, squares = sums / len(data)
    mean, deviation = shift + offset, np.sqrt(np.maximum(squares - offset**2, 0))
    # The floor keeps nearly constant features from being blown up into noise.
    varies = deviation > 1e-6 * (np.abs(mean) + 1e-6)
    scale = varies / (deviation + 0.1 * deviation.sum() / max(varies.sum(), 1) + 1e-12)
    scale = scale if each_feature else varies
    scale = scale / (np.linalg.norm(deviation * scale) or 1)
    return {"mean": mean.astype(np.float32), "scale": scale.astype(np.float32)}


def standardized(state: PyTree, x: Float[Array, "n ..."]) -> Float[Array, "n d"]:
    return (x.reshape(len(x), -1) - state["mean"][None]) * state["scale"][None]


def support_rows(data: Data, state: PyTree) -> Float[np.ndarray, "n d"]:
    """The standardised rows that a kernel compares new ones with."""
    rows = flat_rows(data) - state["mean"]
    return np.multiply(rows, state["scale"], out=rows)
