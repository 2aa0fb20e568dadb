"""Loading, degrading and splitting labelled images."""

from scenejax.data.dataset import Data
from scenejax.data.decoding import Preparation
from scenejax.data.degraded import augment, degrade, simulate
from scenejax.data.inspection import check
from scenejax.data.named import NAMED_SETS
from scenejax.data.sources import from_arrays, load
from scenejax.data.splits import split
from scenejax.data.video import keyframes

__all__ = [
    "NAMED_SETS",
    "Data",
    "Preparation",
    "augment",
    "check",
    "degrade",
    "from_arrays",
    "keyframes",
    "load",
    "simulate",
    "split",
]
