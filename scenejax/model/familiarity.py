"""Whether an image is like any that a model was trained on."""

import math

import numpy as np
from jaxtyping import Bool, Float, PyTree

from scenejax.data.dataset import Data
from scenejax.stages.features import flat_rows

# About this share of images like the training ones count as unfamiliar too.
_FALSE_ALARMS = 0.03
_DEVIATIONS, _LEAST_POOL = 1.5, 30
_MOST_VALUES = 2**23
_LEAST_ROWS, _MOST_ROWS = 400, 8000


def _directions(features: np.ndarray, centre: np.ndarray) -> Float[np.ndarray, "n d"]:
    centred = features.reshape(len(features), -1) - centre
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)


def _sample(features: Data) -> Data:
    return features.sample(int(np.clip(_MOST_VALUES // math.prod(features.shape), _LEAST_ROWS, _MOST_ROWS)))


def familiarity(features: Data) -> PyTree:
    """A sample of the training features, and how near a new one must come to one of them.

    A pool may hold images of no class. They become familiar only if there are fewer labels than classes.
    """
    labelled, pool = features.labelled(), _sample(features.take(~features.is_labelled))
    has_pool = len(labelled) >= len(features.classes) > 0 and len(pool) >= _LEAST_POOL
    some = _sample(labelled if has_pool else features)
    rows = flat_rows(some)
    centre = flat_rows(pool).mean(0) if has_pool else rows.mean(0)
    known = _directions(rows, centre)
    if has_pool:
        # The spread is that of the nearer half, which strangers do not reach.
        middle, high = np.quantile((_directions(flat_rows(pool), centre) @ known.T).max(1), [0.5, 0.84])
        least = middle - _DEVIATIONS * (high - middle)
    else:
        nearest = np.where(some.groups[:, None] == some.groups, -1, known @ known.T).max(1)
        least = np.quantile(nearest, _FALSE_ALARMS)
    return {"centre": centre, "known": known.astype(np.float16), "least": least}


def is_unfamiliar(state: PyTree, features: Float[np.ndarray, "n ..."]) -> Bool[np.ndarray, " n"]:
    """By the cosine to the nearest training feature (Sun et al. 2022)."""
    return (_directions(features, state["centre"]) @ state["known"].T.astype(np.float32)).max(1) < state[
        "least"
    ]
