"""Features of a pile, made a few images at a time, so that the first can be used at once."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Int, PRNGKeyArray

from scenejax.data.copies.near_copies import components, search_thumbnails
from scenejax.data.copies.thumbnails import SIDE, thumbnail
from scenejax.data.dataset import Data
from scenejax.data.images.cache import pixel_digest, read_each
from scenejax.data.images.decoding import Preparation
from scenejax.runtime.batching import allocate
from scenejax.stages.compose import Chain


class Features:
    """One thread calls `read`. Others may use each row that `is_ready`.

    Attributes:
        faults: Why an image could not be read, by its number.
        copy_of: For each image, the first of its near-copies that are known so far.
    """

    def __init__(self, key: PRNGKeyArray, front: Chain, files: Sequence[Path], prepare: Preparation) -> None:
        self._front, self._files, self._prepare = front, files, prepare
        self._state = front.fit(key, Data.unlabelled(np.zeros((1, *prepare.shape), np.uint8)))[0]
        self._values = np.zeros((len(files), 0), np.float32)
        self._thumbnails = np.empty((len(files), SIDE, SIDE), np.float16)
        self._first_with_digest: dict[str, int] = {}
        self._identical: list[list[int]] = []
        self._compared = 0
        self.is_ready: Bool[np.ndarray, " n"] = np.zeros(len(files), bool)
        self.is_waiting: Bool[np.ndarray, " n"] = np.ones(len(files), bool)
        self.copy_of: Int[np.ndarray, " n"] = np.arange(len(files))
        self.faults: dict[int, str] = {}

    def read(self, rows: Int[np.ndarray, " some"]) -> None:
        results = read_each(lambda at: self._prepare(self._files[rows[at]]), len(rows))
        by_row = dict(zip(rows.tolist(), results, strict=True))
        images = {row: image for row, image in by_row.items() if isinstance(image, np.ndarray)}
        self.faults = self.faults | {row: str(error) for row, error in by_row.items() if row not in images}
        if images:
            # The cache keeps these, so that finishing need not make them again.
            pixels = replace(Data.unlabelled(np.array([*images.values()])), reusable=True)
            values = self._front.transform(self._state, pixels).array().reshape(len(images), -1)
            if not self._values.size:
                self._values = allocate((len(self._files), values.shape[1]), values.dtype)
            self._values[[*images]] = values
        for row, image in images.items():
            self._thumbnails[row] = thumbnail(image)
            if (first := self._first_with_digest.setdefault(pixel_digest(image), row)) != row:
                self._identical.append([first, row])
        if len(self._first_with_digest) >= 2 * self._compared or self.is_waiting.sum() == len(rows):
            self._find_copies()
        self.is_ready[[*images]], self.is_waiting[rows] = True, False

    def _find_copies(self) -> None:
        """This runs each time that the images have doubled, so all runs together cost twice the last."""
        rows = np.sort(np.array([*self._first_with_digest.values()], int))
        pairs = search_thumbnails(self._thumbnails[rows]) if len(rows) > 1 else []
        links = self._identical + rows[np.array(pairs, int).reshape(-1, 2)].tolist()
        self.copy_of, self._compared = components(len(self._files), links), len(rows)

    def data(self) -> Data:
        """The features that are ready, with no labels. A row's name is its image's number."""
        return replace(Data.unlabelled(self._values), groups=self.copy_of).take(self.is_ready.copy())
