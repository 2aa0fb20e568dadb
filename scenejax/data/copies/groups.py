"""Which images must stay on one side of every split."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scenejax.data.copies.near_copies import components, near_copies
from scenejax.data.dataset import Data


def grouped(data: Data, given: Sequence[str | None]) -> Data:
    """The data with identical images, near-copies, and those that the user put together, in one group."""
    assert data.digests is not None
    digests, image_of = np.unique(data.digests, return_inverse=True)
    first: dict[str, int] = {}
    links = [
        (first.setdefault(group, image), image) for group, image in zip(given, image_of, strict=True) if group
    ]
    copies = image_of[near_copies(data)].tolist()
    # A group is named after the first of its digests.
    declared, groups = (
        digests[components(len(digests), pairs)][image_of] for pairs in (links, links + copies)
    )
    return replace(data, groups=groups, declared_groups=declared)
