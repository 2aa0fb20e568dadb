"""Making `Data` from a source."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scenejax.data.copies.groups import grouped
from scenejax.data.dataset import NO_LABEL, Data
from scenejax.data.images.bands import NAME_THE_BANDS, Bands, BandsLike, parse_bands
from scenejax.data.images.cache import choose_preparation, decode_files, pixel_digest, read_all, refuse_faults
from scenejax.data.images.decoding import ImageLike, Preparation
from scenejax.data.images.deep_pixels import Scale
from scenejax.data.images.set_scale import is_deep, scale_of
from scenejax.data.labels.class_list import ClassesLike, given_spellings, parse_classes
from scenejax.data.labels.folders import Entry, unify_spelling
from scenejax.data.pile import list_for_classes, list_pile, with_classes
from scenejax.data.rows import Rows, Selected
from scenejax.data.sets.named import list_source
from scenejax.data.video import with_keyframes
from scenejax.errors import InputError

MOST_CLASSES = 5000


def load(
    source: str | os.PathLike,
    size: int | None = None,
    *,
    test: str | os.PathLike | None = None,
    skip_unreadable: bool = False,
    bands: BandsLike | None = None,
    preparation: Preparation | None = None,
    classes: ClassesLike | None = None,
    unlabelled: str | os.PathLike | None = None,
    ignore_labels: bool = False,
) -> Data:
    """Reads images or videos, with whatever labels they have.

    >>> sj.data.load("demo")
    Data(1792 inputs of shape (32, 32, 1), 8 classes)

    Args:
        source: A folder of class folders, with or without train, val and test above them; a CSV or TSV table
            of paths and labels, which may be blank; a plain folder of images; a named set such as "15scene"
            or "demo"; or "tfds:NAME".
        size: Every image is stretched to `size` × `size`. The default is the median longer side, up to 256.
        test: Another source, which becomes the test split. All of `source` is then for training.
        skip_unreadable: Leave out such files, and list them in `skipped`, instead of refusing the data.
        bands: The one band to read as grey, or the three to read as red, green and blue, counted from 1.
        preparation: Read the images as a model does: its `preparation` gives the size, bands and scale.
        classes: All the classes, as for `parse_classes`, where the labels do not show them all.
        unlabelled: A folder or a table of more images, which get no label.
        ignore_labels: Read all of `source` as such images, however it is filed.
    """
    chosen, named = parse_bands(bands), None if classes is None else parse_classes(classes)
    listed = list_pile(source) if ignore_labels else list_for_classes(source, named)
    if not (listed := _with_other_sources(listed, test, unlabelled, named)):
        raise InputError(f"{source} holds only test images, and they have no labels.")
    _require_few_enough({entry.label for entry in listed if entry.label} | set(named or ()))
    entries, faults = with_keyframes(listed)
    training = [entry for entry in entries if entry.split in (None, "train")] or entries
    reading = _reading([e.file for e in training], [e.label for e in training], size, chosen, preparation)
    decoded = decode_files([entry.file for entry in entries], *reading) if entries else None
    faults += decoded.faults.values() if decoded else ()
    if len(faults) >= len(entries) > 0 and NAME_THE_BANDS in faults[0]:
        raise InputError(f"{faults[0]}.")
    if not skip_unreadable or not decoded or len(decoded.faults) == len(entries):
        advice = "Mend or remove them, or skip them with --skip-unreadable or skip_unreadable=True"
        refuse_faults(faults, len(listed), advice)
    assert decoded is not None
    kept = np.setdiff1d(np.arange(len(entries)), list(decoded.faults))
    files, names, labels, splits, groups, quality = zip(*(entries[row] for row in kept), strict=True)
    pixels = Selected(decoded.pixels, kept) if decoded.faults else decoded.pixels
    data = _labelled(pixels, [label or None for label in labels], names, decoded.digests[kept], groups)
    data = data if named is None else with_classes(data, named)
    paths = np.array([str(file) for file in files])
    prepared = Preparation(data.shape[0], data.shape[2], *reading[2:])
    return replace(
        data,
        splits=None if splits[0] is None else np.array(splits),
        files=paths,
        quality=None if quality.count(None) == len(quality) else np.array(quality, float),
        skipped=tuple(faults),
        preparation=prepared,
        sources=paths if prepared.scale or prepared.bands else None,
    )


def _with_other_sources(
    listed: list[Entry],
    test: str | os.PathLike | None,
    unlabelled: str | os.PathLike | None,
    classes: Collection[str] | None,
) -> list[Entry]:
    """Test images with no label are left out: they can score nothing, and must not be trained on."""
    if test is not None:
        listed = [entry._replace(split="val" if entry.split == "val" else "train") for entry in listed]
        tested = [e._replace(split="test", name=f"{Path(test).name}: {e.name}") for e in list_source(test)]
        if not any(entry.label for entry in tested):
            raise InputError(f"The test images in {test} have no labels, so they cannot score a model.")
        listed = unify_spelling(listed + tested)
    if unlabelled is not None:
        known, split = {entry.file.resolve() for entry in listed}, listed[0].split and "train"
        listed += [
            entry._replace(split=split, name=f"{Path(unlabelled).name}: {entry.name}")
            for entry in list_pile(unlabelled)
            if entry.file.resolve() not in known
        ]
    if classes is not None:
        given_spellings({entry.label for entry in listed if entry.label}, classes)  # Fails before decoding.
    return [entry for entry in listed if entry.label or entry.split != "test"]


def from_arrays(
    images: Iterable[ImageLike],
    labels: Iterable[Any],
    groups: Iterable[Any] | None = None,
    size: int | None = None,
    *,
    bands: BandsLike | None = None,
    preparation: Preparation | None = None,
) -> Data:
    """Data from arrays, Pillow images or paths, and a label for each. Labels become text.

    `None` means that an image has no label. An array may have its bands first or last.
    `size`, `bands` and `preparation` are as for `load`.

    >>> sj.data.from_arrays(images, [7, 7, 12, 12]).shape
    (32, 32, 1)
    """
    items, names = list(images), [None if label is None else str(label) for label in labels]
    given = [None] * len(items) if groups is None else [str(group) for group in groups]
    if not len(items) == len(names) == len(given) or not items:
        raise InputError(
            f"Got {len(items)} images and {len(names)} labels; give one label (and group) an image."
        )
    _require_few_enough(set(names))
    prepare = choose_preparation(
        items, *_reading(items, list(map(str, names)), size, parse_bands(bands), preparation)
    )
    pixels = np.array(read_all(lambda index: prepare(items[index]), len(items)))
    digests = np.array([pixel_digest(image) for image in pixels])
    data = _labelled(pixels, names, [f"image {number}" for number in range(len(items))], digests, given)
    is_lossy = prepare.bands or any(map(is_deep, items))
    return replace(data, preparation=prepare, sources=np.fromiter(items, object) if is_lossy else None)


def _reading(
    training: Sequence[ImageLike],
    labels: Sequence[str],
    size: int | None,
    bands: Bands | None,
    like: Preparation | None,
) -> tuple[int | None, int | None, Bands | None, Scale | None]:
    """The size, channels, bands and scale to decode with. The first two may be left to the images."""
    if like is None:
        return size, None, bands, scale_of(training, labels, bands)
    return like.size if size is None else size, like.channels, bands or like.bands, like.scale


def _require_few_enough(classes: set) -> None:
    if len(classes) > MOST_CLASSES:
        raise InputError(f"The data has {len(classes)} classes; the most is {MOST_CLASSES}.")


def _labelled(
    pixels: Rows,
    labels: Sequence[str | None],
    names: Sequence[str],
    digests: np.ndarray,
    groups: Sequence[str | None],
) -> Data:
    classes = tuple(sorted({label for label in labels if label is not None}))
    numbers = {None: NO_LABEL} | {name: number for number, name in enumerate(classes)}
    indices = np.array([numbers[label] for label in labels], np.int32)
    data = Data(pixels, indices, classes, np.array(names), digests, digests=digests)
    return grouped(data, groups)
