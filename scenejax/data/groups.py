"""Which images must stay on one side of every split."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scenejax.data.dataset import Data


def grouped(data: Data, given: Sequence[str | None]) -> Data:
    """The data with identical images, and those that the user put in one group, in one group."""
    assert data.digests is not None
    declared = _linked_groups(data.digests, given) if any(given) else data.digests
    return replace(data, groups=declared, declared_groups=declared)


def _linked_groups(digests: np.ndarray, groups: Sequence[str | None]) -> np.ndarray:
    """Groups that share an image become one, named after the first of its digests."""
    from scipy.cluster.hierarchy import DisjointSet  # Slow to import.

    sets = DisjointSet([*digests, *((group,) for group in groups if group)])
    for digest, group in zip(digests, groups, strict=True):
        if group:
            sets.merge(digest, (group,))
    first: dict[Any, str] = {}
    for digest in np.unique(digests):
        first.setdefault(sets[digest], digest)
    return np.array([first[sets[digest]] for digest in digests])
