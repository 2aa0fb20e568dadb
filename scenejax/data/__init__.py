"""Loading, degrading and splitting labelled images."""

from scenejax.data.dataset import Data
from scenejax.data.decoding import Preparation
from scenejax.data.degraded import augment, degrade, simulate
from scenejax.data.named import NAMED_SETS
from scenejax.data.sources import from_arrays, load
from scenejax.data.splits import split

__all__ = [
    "NAMED_SETS",
    "Data",
    "Preparation",
    "augment",
    "degrade",
    "from_arrays",
    "load",
    "simulate",
    "split",
]
