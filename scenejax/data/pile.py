"""Images without labels: listing them, and adding them and class names to labelled data."""

import logging
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from scenejax.data.conforming import conform, preparation_of
from scenejax.data.copies.groups import grouped
from scenejax.data.dataset import NO_LABEL, Data
from scenejax.data.labels.class_list import class_key, given_spellings
from scenejax.data.labels.folders import Entry, loose_files, media_files, unlabelled_entries
from scenejax.data.labels.sidecars import find_label_tables
from scenejax.data.labels.spelling import split_named
from scenejax.data.sets.named import list_source, locate
from scenejax.errors import InputError


def list_pile(source: str | os.PathLike) -> list[Entry]:
    """Every image and video below a folder, or in a table, with no label. A test split is left out."""
    try:
        listed = list_source(source)
    except InputError:
        if not Path(source).expanduser().is_dir():
            raise
        listed = []  # How a pile is filed does not matter.
    if not Path(source).expanduser().is_dir():
        return [entry._replace(label="", split=None) for entry in listed if entry.split != "test"]
    root, tested = locate(source), {entry.file for entry in listed if entry.split == "test"}
    files = [file for file in media_files(root) if file not in tested]
    if not files:
        raise InputError(f"{root} holds no images.")
    return unlabelled_entries(files, root)


def list_for_classes(source: str | os.PathLike, names: Collection[str] | None) -> list[Entry]:
    """As `list_source`, but only a folder that is named after one of the classes gives a label."""
    root, keys = Path(source).expanduser(), set(map(class_key, names or ()))
    if not keys or not root.is_dir() or find_label_tables(root):
        return list_source(source)
    folders = {part for file in media_files(root) for part in file.relative_to(root).parts[:-1]}
    matching = {folder for folder in folders if class_key(folder) in keys}
    if matching and (not any(loose_files(root)) or any(map(split_named, folders - matching))):
        return list_source(source)
    if folders and not matching:
        log = logging.getLogger(__name__)
        log.warning("No folder in %s is named after a class, so its images count as unlabelled.", source)
    return [
        entry._replace(label=next((part for part in Path(entry.name).parts[:-1] if part in matching), ""))
        for entry in list_pile(source)
    ]


def with_classes(data: Data, names: Collection[str]) -> Data:
    """The data with just these classes, of which some may have no image."""
    present = np.unique(data.labels[data.is_labelled])
    spelled = given_spellings([data.classes[label] for label in present], names)
    renamed = replace(data, classes=tuple(spelled.get(name, name) for name in data.classes), validation=None)
    validation = None if data.validation is None else with_classes(data.validation, names)
    return replace(renamed.relabelled(tuple(sorted(names))), validation=validation)


def with_pile(data: Data, pile: Data) -> Data:
    """The data, and then those images of the pile that it lacks, without their labels."""
    pile = conform(pile, preparation_of(data))
    pile = replace(pile, labels=np.full(len(pile), NO_LABEL), classes=data.classes, validation=None)
    if data.digests is None or pile.digests is None:
        return data.join(pile)
    known = data.with_validation_joined().digests
    joined = data.join(pile.take(~np.isin(pile.digests, np.asarray(known))))
    return grouped(joined, joined.groups.tolist())
