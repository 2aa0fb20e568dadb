"""Loading, degrading and splitting labelled images."""

from scenejax.data.dataset import NO_LABEL, Data
from scenejax.data.degraded import augment, degrade, simulate
from scenejax.data.images.decoding import Preparation
from scenejax.data.inspection import check
from scenejax.data.sets.named import NAMED_SETS
from scenejax.data.sources import from_arrays, load
from scenejax.data.splits import split
from scenejax.data.video import keyframes

__all__ = [
    "NAMED_SETS",
    "NO_LABEL",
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
