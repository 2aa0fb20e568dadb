"""A run folder's own split, which a run keeps for as long as its images stay the same."""

from collections import defaultdict, deque
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scenejax.data.dataset import Data
from scenejax.runtime.run_folder import begun_with, read_json

SPLIT, IMAGES = "split.json", "images.json"
# For each image's name: the digest of its pixels, its label, the part that it came in, and its group.
Inventory = dict[str, list[Any]]


class Parts(NamedTuple):
    train: Data
    validation: Data
    test: Data

    def files(self) -> dict[str, list[str]]:
        return {name: part.names.tolist() for name, part in self._asdict().items()}

    def digests(self) -> dict[str, str]:
        return {name: part.digest for name, part in self._asdict().items()}

    @staticmethod
    def named(images: Data, files: dict[str, Any]) -> "Parts":
        """Undoes `files`."""
        rows: dict[str, deque[int]] = defaultdict(deque)  # A table may list one file twice.
        for row, name in enumerate(images.names.tolist()):
            rows[name].append(row)
        train, validation, test = (
            images.take(np.array([rows[name].popleft() for name in files[part]], int))
            for part in Parts._fields
        )
        unused = images.groups[[row for left in rows.values() for row in left]]
        return Parts(replace(train, dropped=int(np.isin(unused, test.groups).sum())), validation, test)


class StoredSplit(NamedTuple):
    """What a run that has begun says of its images. Runs of format 1 kept no `inventory`."""

    files: dict[str, Any]
    inventory: Inventory | None

    @staticmethod
    def read(folder: Path) -> "StoredSplit | None":
        if begun_with(folder, "config.json") is None or not (folder / SPLIT).exists():
            return None
        listed = read_json(folder / IMAGES) if (folder / IMAGES).exists() else None
        return StoredSplit(read_json(folder / SPLIT), listed)

    def holds(self, parts: Parts) -> bool:
        return all(self.files.get(part) == names for part, names in parts.files().items())

    def changes(self, images: Data, lists_every_image: bool) -> list[str]:
        """How the images differ from the run's. Without an inventory, only names can be compared."""
        now = inventory(images)
        if self.inventory is not None:
            return _inventory_changes(self.inventory, now)
        listed = {name for part in Parts._fields for name in self.files.get(part, ())}
        test_groups = images.groups[np.isin(images.names, self.files["test"])]
        # A split that came with the data loses the training copies of its test images.
        dropped = np.isin(images.groups, test_groups) & (images.splits is not None)
        added = [name for name in images.names[~dropped].tolist() if name not in listed]
        if added and not lists_every_image:
            return ["images were added, removed or changed"]
        return _some(added, "added") + _some(sorted(listed - set(now)), "removed")


def inventory(images: Data) -> Inventory:
    labels = np.array([*images.classes, ""])[np.maximum(images.labels, -1)]
    columns = (images.digests, labels, images.splits, images.declared_groups)
    values = ([None] * len(images) if column is None else column.tolist() for column in columns)
    return {name: facts for name, *facts in zip(images.names.tolist(), *values, strict=True)}


def _inventory_changes(before: Inventory, now: Inventory) -> list[str]:
    gone = {before[name][0]: name for name in before if name not in now}
    # An image that was moved to another class folder has a new name, and the same pixels.
    old_names = {name: name if name in before else gone.pop(now[name][0], None) for name in now}
    kept = {name: old for name, old in old_names.items() if old is not None}

    def differing(column: int) -> list[str]:
        return [name for name, old in kept.items() if before[old][column] != now[name][column]]

    relabelled = [
        f"the label of {kept[name]} changed from {before[kept[name]][1]!r} to {now[name][1]!r}"
        for name in differing(1)
    ]
    changes = (
        _some([name for name in now if name not in kept], "added")
        + _some(sorted(before.keys() - kept.values()), "removed")
        + _some(differing(0), "edited")
        + relabelled
        + _some(differing(2), "moved to another part of the split")
    )
    # These follow from most of the changes above, so they are named only if they are all that changed.
    return (
        changes
        or _some(differing(3), "put in another group")
        or _some([old for name, old in kept.items() if name != old], "renamed")
    )


def _some(names: list[str], verb: str) -> list[str]:
    if len(names) < 2:
        return [f"the image {name} was {verb}" for name in names]
    return [f"{len(names)} images were {verb}, such as {names[0]}"]
