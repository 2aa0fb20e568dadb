"""What is wrong with a data set."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

from scenejax.data.blank import blank_rows
from scenejax.data.copies.near_copies import near_copies
from scenejax.data.dataset import NO_LABEL, Data
from scenejax.data.images.bands import BandsLike
from scenejax.data.images.cache import read_all
from scenejax.data.images.decoding import read_header
from scenejax.data.sources import load
from scenejax.errors import printable

_FEW_IMAGES, _UNEVEN = 5, 10
_CLASSES_NAMED = 5
# A size gives a class away if it has this share of the images in one class, and at most that in another.
_USUAL, _RARE = 0.5, 0.05


class Finding(NamedTuple):
    """A fault in one sentence, and each case of it."""

    kind: str
    sentence: str
    cases: list[str]


@dataclass(frozen=True, repr=False)
class Inspection:
    """Each class's images by split, and the faults found. It prints as text."""

    counts: dict[str, dict[str, int]]
    findings: list[Finding]

    def text(self, most_cases: int | None = 25) -> str:
        splits = list(dict.fromkeys(split for row in self.counts.values() for split in row))
        rows = [
            [printable(name), *(row.get(split, 0) for split in splits)] for name, row in self.counts.items()
        ]
        blocks = [tabulate(rows, ["Class", *splits], disable_numparse=[0])]
        for _, sentence, cases in self.findings:
            more = [f"and {len(cases) - len(cases[:most_cases])} more"] * (cases != cases[:most_cases])
            blocks.append("\n  ".join(map(printable, [sentence, *cases[:most_cases], *more])))
        return "\n\n".join(blocks if self.findings else [*blocks, "No fault was found."])

    def __repr__(self) -> str:
        return self.text()


def check(source: str | os.PathLike | Data, bands: BandsLike | None = None) -> Inspection:
    """Finds unreadable files, blank images, small classes, copies, and sizes that differ by class."""
    data = source if isinstance(source, Data) else load(source, skip_unreadable=True, bands=bands)
    splits = np.full(len(data), "images") if data.splits is None else data.splits
    counts = {
        name: dict(Counter(splits[data.labels == label].tolist()).most_common())
        for label, name in [
            *enumerate(data.classes),
            *[(NO_LABEL, "(no label)")] * (not data.is_labelled.all()),
        ]
    }
    findings = [
        Finding("unreadable", f"{_counted(len(data.skipped), 'file')} cannot be read.", list(data.skipped)),
        blank_images(data),
        *_class_sizes(data.labelled()),
        *_copies(data, "identical", "identical images", _identical(data)),
        *_copies(data, "near", "near-copies", near_copies(data).tolist()),
        *_telling_formats(data.labelled()),
    ]
    return Inspection(counts, [finding for finding in findings if finding.cases])


def _counted(count: int, one: str, several: str | None = None) -> str:
    return f"{count} {one if count == 1 else several or one + 's'}"


def blank_images(data: Data) -> Finding:
    names = data.names[blank_rows(data)].tolist()
    sentence = (
        f"{_counted(len(names), 'image is', 'images are')} blank, of one flat colour. The usual causes are a "
        "wrong band, a transparent image or a covered lens."
    )
    return Finding("blank", sentence, names)


def _class_sizes(data: Data) -> Iterator[Finding]:
    if not len(data):
        return
    trained = data.labels if data.splits is None else data.labels[data.splits != "test"]
    counts = np.bincount(trained, minlength=len(data.classes))
    enough = max(_FEW_IMAGES, math.ceil(counts.max() / _UNEVEN))
    small = {name: n for name, n in zip(data.classes, counts, strict=True) if n < enough}
    names = ", ".join(list(small)[:_CLASSES_NAMED]) + " and others" * (len(small) > _CLASSES_NAMED)
    largest = f", while the largest has {counts.max()}" * (enough > _FEW_IMAGES)
    yield Finding(
        "small_classes",
        f"{_counted(len(small), 'class has', 'classes have')} fewer than {enough} training images{largest}: "
        f"{printable(names)}. Add more if you can.",
        [f"{name}: {n}" for name, n in small.items()],
    )


def _identical(data: Data) -> list[tuple[int, int]]:
    first: dict[str, int] = {}
    pairs = [
        (first.setdefault(digest, row), row)
        for row, digest in enumerate(() if data.digests is None else data.digests)
    ]
    return [(a, b) for a, b in pairs if a != b]


def _copies(data: Data, kind: str, words: str, pairs: Sequence[Sequence[int]]) -> Iterator[Finding]:
    def finding(suffix: str, column: np.ndarray | None, verbs: tuple[str, str], rest: str) -> Finding:
        chosen = [(a, b) for a, b in pairs if column is None or column[a] != column[b]]
        sentence = f"{_counted(len(chosen), 'pair')} of {words} {verbs[len(chosen) > 1]} {rest}"
        return Finding(kind + suffix, sentence, [f"{data.names[a]} and {data.names[b]}" for a, b in chosen])

    yield finding("", None, ("was", "were"), "found. Copies are kept on one side of every split.")
    if data.splits is not None:
        advice = "in two different splits. Copies of a test image are left out of training."
        yield finding("_across_splits", data.splits, ("is", "are"), advice)
    pairs = [(a, b) for a, b in pairs if NO_LABEL not in (data.labels[a], data.labels[b])]
    yield finding(
        "_with_two_labels", data.labels, ("has", "have"), "two different labels. Check which is right."
    )


def _telling_formats(data: Data) -> Iterator[Finding]:
    if (files := data.files) is None or not len(data):
        return
    headers = read_all(lambda row: read_header(Path(files[row])), len(data))
    totals = np.bincount(data.labels, minlength=len(data.classes))
    traits = {
        ("size", "Image size"): [f"{width}×{height}" for width, height, _ in headers],
        ("colour", "Colour mode"): ["grey" if is_grey else "colour" for *_, is_grey in headers],
    }
    for (trait, subject), values in traits.items():
        counts: dict[str, Counter] = defaultdict(Counter)
        for value, label in zip(values, data.labels.tolist(), strict=True):
            counts[value][label] += 1
        cases, judged = [], np.flatnonzero(totals >= _FEW_IMAGES)
        for value, by_class in counts.items():
            usual = [
                data.classes[c]
                for c, n in sorted(by_class.items())
                if c in judged and n >= _USUAL * totals[c]
            ]
            if usual and (rare := sum(by_class[c] <= _RARE * totals[c] for c in judged)):
                others = _counted(rare, "other class", "other classes")
                cases.append(f"{value} is usual in {', '.join(usual)}; it is rare or absent in {others}")
        sentence = f"{subject} differs by class, so a model could learn that instead of the scene."
        yield Finding(f"telling_{trait}", sentence, cases)
