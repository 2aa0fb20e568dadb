"""Proposing pairs of images that may be near-copies, without comparing every pair.

Each image is described around its centre and its strongest blobs. Blobs move with the scene, so a crop keeps
their descriptors, and a match also tells how to lay one image on the other.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from scenejax.data.copies.thumbnails import SYMMETRIES, Thumbnails, blurred, grid, resampled, spectrum

_LANDMARKS = 11
_SEARCHED_SIDE, _SEARCHED_COUNT, _BLOB_BLUR = 0.66, 32, 1.8
_PATCH_SIDE, _FREQUENCIES = 0.6, 8
# Descriptors hold whole numbers, so their products are exact in whichever order threads add them.
_LENGTH = 1000
_LEAST_SIMILARITY = 0.6
_PROBES, _CANDIDATES = 8, 4
_RETRY = 0.5  # What is left of a partner's votes after each try.
_AT_ONCE = 256


class Matches(NamedTuple):
    """For both sides of each match: the image, the landmark in it, and the symmetry that makes them agree."""

    images: Int[np.ndarray, "matches 2"]
    points: Float[np.ndarray, "matches 2 2"]
    symmetries: Int[np.ndarray, "matches 2"]


class LandmarkIndex:
    """An inverted file: a descriptor is filed under its nearest pivot, turned the way that fits it best."""

    def __init__(self, thumbnails: Thumbnails) -> None:
        parts = [_describe(thumbnails[at : at + _AT_ONCE]) for at in range(0, len(thumbnails), _AT_ONCE)]
        self.points, self.descriptors = (np.concatenate(part) for part in zip(*parts, strict=True))
        self.image_of = np.arange(len(self.points)) // _LANDMARKS
        self.cells, self.symmetries = np.divmod(_nearest_pivots(self.descriptors), SYMMETRIES)

    def candidates(self, asking: Bool[np.ndarray, " n"], groups: Int[np.ndarray, " n"]) -> Matches:
        """For each asking image, the few images of other groups that its landmarks match best."""
        group_of, found = groups[self.image_of], []
        for cell in np.unique(self.cells[:, 0]):
            filed = np.flatnonzero(self.cells[:, 0] == cell)
            known = _turned(self.descriptors[filed], self.symmetries[filed, 0]).T
            landmarks, probes = np.divmod(np.flatnonzero(self.cells == cell), _PROBES)
            wanted = np.flatnonzero(asking[self.image_of[landmarks]])
            for some in np.split(wanted, range(_AT_ONCE, len(wanted), _AT_ONCE)):
                queries, symmetries = landmarks[some], self.symmetries[landmarks[some], probes[some]]
                products = _turned(self.descriptors[queries], symmetries) @ known
                products[group_of[queries, None] == group_of[filed]] = 0
                best = products.argmax(1)
                margins = products[np.arange(len(best)), best].astype(int) - int(
                    _LEAST_SIMILARITY * _LENGTH**2
                )
                found.append(
                    np.stack([queries, filed[best], symmetries, margins]).astype(np.int32)[:, margins > 0]
                )
        queries, answers, symmetries, margins = np.concatenate(found, 1)
        best = _most_voted(self.image_of[queries], self.image_of[answers], margins)
        pairs = np.stack([queries[best], answers[best]], 1)
        turns = np.stack([symmetries[best], self.symmetries[answers[best], 0]], 1)
        return Matches(self.image_of[pairs], self.points[pairs], turns)


def _describe(thumbnails: Thumbnails) -> tuple[Float[np.ndarray, "m 2"], Float[np.ndarray, "m features"]]:
    images = thumbnails.astype(np.float32)
    points = np.pad(_blobs(images), ((0, 0), (1, 0), (0, 0)))
    patches = resampled(images[:, None], points, _PATCH_SIDE, 16, 1.0)
    coefficients = spectrum(patches - blurred(patches, 2.0), _FREQUENCIES).reshape(-1, _FREQUENCIES**2)
    coefficients[:, 0] = 0
    # The root keeps one strong edge, which many scenes have, from deciding the match.
    roots = np.sign(coefficients) * np.sqrt(np.abs(coefficients))
    lengths = np.linalg.norm(roots, axis=1, keepdims=True)
    return points.reshape(-1, 2), np.round(roots * _LENGTH / np.maximum(lengths, 1))


def _blobs(images: Float[np.ndarray, "n side side"]) -> Float[np.ndarray, "n blobs 2"]:
    """The highest peaks of the Hessian's determinant, in the part of each image that a crop keeps."""
    smooth = resampled(images, np.zeros(2), _SEARCHED_SIDE, _SEARCHED_COUNT, _BLOB_BLUR)
    slope = smooth[:, 2:] - smooth[:, :-2]
    twist = (slope[:, :, 2:] - slope[:, :, :-2]) / 4
    strength = np.abs(np.diff(smooth[:, :, 1:-1], 2, 1) * np.diff(smooth[:, 1:-1], 2, 2) - twist**2)
    around = np.maximum(np.maximum(strength[:, 2:], strength[:, :-2]), strength[:, 1:-1])
    around = np.maximum(np.maximum(around[:, :, 2:], around[:, :, :-2]), around[:, :, 1:-1])
    peaks = np.where(strength[:, 1:-1, 1:-1] == around, around, 0).reshape(len(images), -1)
    places = np.stack(np.unravel_index(_largest(peaks, _LANDMARKS - 1), around.shape[1:]), -1)
    return _SEARCHED_SIDE * grid(_SEARCHED_COUNT)[places + 2]


def _largest(values: Float[np.ndarray, "n m"], count: int) -> Int[np.ndarray, "n count"]:
    """The places of each row's largest values, which it overwrites. Of equal ones, the first comes first."""
    places = np.empty((len(values), count), np.int32)
    for rank in range(count):
        places[:, rank] = values.argmax(1)
        values[np.arange(len(values)), places[:, rank]] = -np.inf
    return places


def _turned(descriptors: Float[np.ndarray, "m features"], symmetries: Int[np.ndarray, " m"]) -> np.ndarray:
    """The descriptors of turned images: mirroring negates the odd cosines."""
    down, across = np.indices((_FREQUENCIES, _FREQUENCIES))
    signs = np.array([(-1) ** (down * (s & 1) + across * (s >> 1)) for s in range(4)], np.float32)
    squares = descriptors.reshape(-1, _FREQUENCIES, _FREQUENCIES) * signs[symmetries & 3]
    swapped = symmetries >= 4
    squares[swapped] = squares[swapped].swapaxes(1, 2)
    return squares.reshape(descriptors.shape)


def _nearest_pivots(descriptors: Float[np.ndarray, "m features"]) -> Int[np.ndarray, "m probes"]:
    """Each descriptor's best fits, as `pivot * SYMMETRIES + symmetry`. A small set is searched in full."""
    count = 1 if len(descriptors) < 3000 else int(np.sqrt(len(descriptors)))
    pivots = descriptors[np.random.default_rng(0).choice(len(descriptors), count, replace=False)]
    # Turning a pivot back equals turning every descriptor. Only the two quarter turns undo each other.
    back = _turned(np.repeat(pivots, SYMMETRIES, 0), np.tile([0, 1, 2, 3, 4, 6, 5, 7], count)).T
    starts = range(0, len(descriptors), _AT_ONCE)
    return np.concatenate([_largest(descriptors[at : at + _AT_ONCE] @ back, _PROBES) for at in starts])


def _most_voted(first: np.ndarray, second: np.ndarray, margins: np.ndarray) -> Int[np.ndarray, " chosen"]:
    """The best matches with each image's best partners. Votes add up, so a logo alone does not win."""
    _, pair_of = np.unique(first.astype(np.int64) << 32 | second, return_inverse=True)
    votes = np.bincount(pair_of, margins.astype(float) ** 2)[pair_of]
    # In a scene that repeats itself, the best match may be misplaced, so a good partner gets further tries.
    earlier_tries = _ranks(pair_of, margins)
    return np.flatnonzero(_ranks(first, votes * _RETRY**earlier_tries) < _CANDIDATES)


def _ranks(groups: Int[np.ndarray, " n"], values: np.ndarray) -> Int[np.ndarray, " n"]:
    """Each value's rank in its group, from the largest down."""
    order, ranks = np.lexsort((-values, groups)), np.empty(len(groups), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks
