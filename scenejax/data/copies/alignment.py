"""Deciding whether two images are near-copies: lay one on the other, and compare their fine detail."""

import numpy as np
from jaxtyping import Bool, Float

from scenejax.data.copies.landmarks import Matches
from scenejax.data.copies.thumbnails import (
    Patches,
    Thumbnails,
    blurred,
    grid,
    resampled,
    spectrum,
    turned,
    turned_points,
)

# Each level has its samples a side, its blur, and the correlation that a pair needs to go on.
_LEVELS = ((16, 1.5, 0.85), (32, 0.7, 0.65))
_STEPS = 3
_LEAST_OVERLAP = 0.72  # Of each side of both images.
_NOISE = 0.2  # In grey levels. Fainter detail is rounding, not the scene.
_WHITE = 250
_FREQUENCIES, _FAINT_COEFFICIENT = 24, 0.3

Boxes = Float[np.ndarray, "pairs 2 2"]


def are_copies(thumbnails: Thumbnails, matches: Matches) -> Bool[np.ndarray, " pairs"]:
    """Aligns each pair from coarse to fine, and gives up on it as soon as it disagrees."""
    images = turned(thumbnails[matches.images.ravel()], matches.symmetries.ravel()).astype(np.float32)
    images = images.reshape(-1, 2, *images.shape[1:])
    centres = turned_points(matches.points.reshape(-1, 2), matches.symmetries.ravel()).reshape(-1, 2, 2)
    centres, sides = _overlap(centres, np.ones_like(centres))
    left = np.arange(len(images))
    for count, blur, least in _LEVELS:
        detail = _detail(resampled(images, centres, sides, count, blur))
        for _ in range(_STEPS):
            centres, sides = _overlap(*_aligned_better(detail, centres, sides))
            detail = _detail(resampled(images, centres, sides, count, blur))
        kept = (_correlation(detail) > least) & (sides.min((1, 2)) > _LEAST_OVERLAP)
        left, images, centres, sides, detail = (part[kept] for part in (left, images, centres, sides, detail))
    return np.isin(np.arange(len(matches.images)), left[_agree_in_detail(detail)])


def _agree_in_detail(detail: Float[np.ndarray, "pairs 2 count count"]) -> Bool[np.ndarray, " pairs"]:
    """Copies agree at many frequencies, unlike stripes, and in many places, unlike images with one logo.

    The thresholds were chosen on AID, EuroSAT, UC Merced, 15-Scene and synthetic patterns.
    """
    coefficients = spectrum(detail, _FREQUENCIES)
    whitened = coefficients / np.sqrt(blurred(coefficients**2, 0.7) + _FAINT_COEFFICIENT**2)
    bandwidth = (whitened**2).mean((2, 3)).min(1)
    likeness = _correlation(whitened)
    agreeing_area = (blurred(detail[:, 0] * detail[:, 1], 1.5) > 0.25).mean((1, 2))
    # A horizon, or an object on a plain background, has little detail, so all of it must agree.
    exact = (likeness > 0.85) & (_correlation(detail) > 0.95) & (agreeing_area > 0.12)
    return (exact & (bandwidth > 0.25)) | ((likeness * agreeing_area > 0.4) & (bandwidth > 0.48))


def _overlap(centres: Boxes, sides: Boxes) -> tuple[Boxes, Boxes]:
    """Resizes two boxes that show the same thing, until they hold all that both images show."""
    low = ((-0.5 - centres) / sides).max(1, keepdims=True)
    high = ((0.5 - centres) / sides).min(1, keepdims=True)
    return centres + sides * (low + high) / 2, sides * np.maximum(high - low, 0.1)


def _detail(patches: Float[np.ndarray, "pairs 2 count count"]) -> Float[np.ndarray, "pairs 2 count count"]:
    """Band-passed, with equal contrast everywhere, so that a frame or a logo counts only for its area."""
    usable = (patches.max(1, keepdims=True) < _WHITE).astype(np.float32)  # Brightening clips the rest.
    detail = usable * (patches - blurred(usable * patches, 1.5) / (blurred(usable, 1.5) + 1e-6))
    return detail / np.sqrt(blurred(detail**2, 1.5) + _NOISE**2)


def _aligned_better(detail: Patches, centres: Boxes, sides: Boxes) -> tuple[Boxes, Boxes]:
    """One Lucas-Kanade step for the shift and the scale along each axis."""
    count = detail.shape[-1]
    positions, inner = grid(count)[1:-1], slice(1, -1)
    both = (detail[:, 0] + detail[:, 1]) * (count / 4)
    down, across = both[:, 2:, inner] - both[:, :-2, inner], both[:, inner, 2:] - both[:, inner, :-2]
    difference = (detail[:, 0] - detail[:, 1])[:, inner, inner]
    terms = np.stack([down, across, down * positions[:, None], across * positions, difference], 1)
    terms = terms.reshape(len(detail), 5, len(positions) ** 2)
    moments = terms[:, :4] @ terms.swapaxes(1, 2)
    step = np.linalg.solve(moments[..., :4] + count**2 * np.eye(4), moments[..., 4:])[..., 0].clip(-0.1, 0.1)
    halves = np.array([[-0.5], [0.5]])
    return centres + sides * halves * step[:, None, :2], sides * (1 + halves * step[:, None, 2:])


def _correlation(pairs: Float[np.ndarray, "pairs 2 count count"]) -> Float[np.ndarray, " pairs"]:
    energies = np.einsum("pijk,pijk->pi", pairs, pairs)
    return np.einsum("pjk,pjk->p", pairs[:, 0], pairs[:, 1]) / np.sqrt(energies.prod(1) + 1e-6)
