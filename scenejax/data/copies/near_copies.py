"""Finding near-copies: images that were resized, recompressed, brightened, mirrored, turned or cropped."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from scenejax.data.copies.alignment import are_copies
from scenejax.data.copies.landmarks import LandmarkIndex, Matches
from scenejax.data.copies.thumbnails import SIDE, Thumbnails, thumbnail
from scenejax.data.dataset import Data
from scenejax.data.images.cache import pixel_digest
from scenejax.runtime.cache import cached_folder, fingerprint
from scenejax.runtime.progress import progress_bar

_SEARCH_VERSION = 2
_ROUNDS = 4
_AT_ONCE = 128


def near_copies(data: Data) -> Int[np.ndarray, "pairs 2"]:
    """Pairs of rows, enough to link each image with all of its near-copies. Identical ones count as one.

    The answer is cached, and does not depend on labels or on the order of the rows.
    """
    digests, rows = np.unique(data.names if data.digests is None else data.digests, return_index=True)
    if len(rows) < 2:
        return np.empty((0, 2), int)
    distinct = data.take(rows)

    def build(folder: Path) -> None:
        (folder / "pairs.json").write_text(
            json.dumps(search_thumbnails(_thumbnails(distinct))), encoding="utf-8"
        )

    # A few rows show what has been done to the images since they were loaded.
    probe = pixel_digest(distinct.stored(None if data.digests is None else np.arange(2)))
    name = fingerprint(["near-copies", _SEARCH_VERSION, data.shape, digests.tolist(), probe])
    folder = cached_folder("images", name, build)
    try:
        pairs = json.loads((folder / "pairs.json").read_bytes())
    except (OSError, ValueError):  # The entry is damaged. The next call makes it again.
        shutil.rmtree(folder, ignore_errors=True)
        pairs = search_thumbnails(_thumbnails(distinct))
    return np.unique(np.sort(rows[np.array(pairs, int).reshape(-1, 2)]), axis=0)


def components(count: int, pairs: Sequence[Sequence[int]]) -> Int[np.ndarray, " count"]:
    """For each of `count` items, the first item that a chain of pairs links it with."""
    if not pairs:
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph  # Slow to import.

    graph = coo_array((np.ones(len(pairs)), tuple(np.array(pairs).T)), shape=(count, count))
    labels = csgraph.connected_components(graph, directed=False)[1]
    return np.unique(labels, return_index=True)[1][labels]


def _thumbnails(data: Data) -> Thumbnails:
    thumbnails = np.empty((len(data), SIDE, SIDE), np.float16)
    for start in range(0, len(data), _AT_ONCE):
        images = data.stored(np.arange(start, min(start + _AT_ONCE, len(data))))
        if images.dtype != np.uint8:
            images = np.round(255 * images.clip(0, 1)).astype(np.uint8)
        thumbnails[start : start + len(images)] = [thumbnail(image) for image in images]
    return thumbnails


def search_thumbnails(thumbnails: Thumbnails) -> list[list[int]]:
    """Pairs of near-copies. An image's best matches may all be in its group, so one that grew asks again."""
    index, pairs = LandmarkIndex(thumbnails), []
    groups, asking = np.arange(len(thumbnails)), np.ones(len(thumbnails), bool)
    for _ in range(_ROUNDS):
        matches, found = index.candidates(asking, groups), []
        with progress_bar("Looking for near-copies", len(matches.images)) as bar:
            for start in range(0, len(matches.images), _AT_ONCE):
                some = Matches(*(part[start : start + _AT_ONCE] for part in matches))
                found += some.images[are_copies(thumbnails, some)].tolist()
                bar.update(len(some.images))
        if not found:
            break
        pairs += found
        groups = components(len(thumbnails), pairs)
        asking = np.isin(groups, groups[found])
    return pairs
