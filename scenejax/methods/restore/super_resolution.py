"""What the restorers that learn to add detail have in common: their training pairs, and their score."""

import os
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import PyTree, UInt8

from scenejax.data.dataset import Data
from scenejax.data.degraded import degrade
from scenejax.data.photos import photo_tiles
from scenejax.methods.restore.fidelity import mean_psnr
from scenejax.methods.restore.filters import Restorer
from scenejax.ops.pixels import luminance
from scenejax.stages.settings import require, require_positive

# It divides by the scales 2, 3, 4, 6 and 8.
PHOTO_TILE = 72
_SCORED_PIXELS = 2**22


def no_images() -> Data:
    """What to fit a restorer on when it learns from its `photos` alone."""
    return Data.unlabelled(np.zeros((1, PHOTO_TILE, PHOTO_TILE, 1), np.uint8))


class Pairs(NamedTuple):
    poor: UInt8[np.ndarray, "n h w 1"]
    sharp: UInt8[np.ndarray, "n h w 1"]


@dataclass(frozen=True, kw_only=True)
class SuperResolver(Restorer):
    """Sharpens the luminance of images. It keeps their size, and never degrades them.

    It learns from `photos` if given; else from the sharp originals of data that `sj.data.degrade` made;
    else from the training images and copies of them degraded by `scale`.

    Attributes:
        scale: How much resolution its own training pairs lose.
        photos: A folder of sharp photos, or a named set such as "t91".
    """

    scale: float = 3
    photos: str | os.PathLike | None = None

    def __post_init__(self) -> None:
        require_positive(self, "scale")
        require(self, "scale", 1 < self.scale <= 8, "above 1 and at most 8")

    def with_targets(self, data: Data, pixels: int = _SCORED_PIXELS) -> Data:
        """About `pixels` of the data as poor inputs with sharp targets, degrading it if it has none."""
        some = replace(data, validation=None).sample(max(pixels // (data.shape[0] * data.shape[1]), 1))
        return some if some.sharp is not None else degrade(some, self.scale)

    def pairs(self, data: Data, pixels: int) -> Pairs:
        source = photo_tiles(self.photos, PHOTO_TILE, pixels // PHOTO_TILE**2) if self.photos else data
        paired = self.with_targets(source, pixels)
        sides = paired, paired.originals()
        return Pairs(*((s if s.shape[-1] == 1 else s.map(luminance, images=True)).stored() for s in sides))

    def score(self, state: PyTree, data: Data) -> float:
        """The mean PSNR of the luminance, in dB."""
        return mean_psnr(self.transform(state, self.with_targets(data)))
