"""What is wrong with a data set."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from tabulate import tabulate

from scenejax.data.dataset import Data
from scenejax.data.decoding import read_header
from scenejax.data.image_cache import read_all
from scenejax.data.sources import load
from scenejax.errors import printable
from scenejax.ops.pixels import luminance
from scenejax.ops.resample import resize

_THUMBNAIL, _FREQUENCIES = 32, 12
_NEARLY = 0.92
_COMPARED_AT_ONCE = 512
_FEW_IMAGES, _UNEVEN = 5, 10
# A size gives a class away if it is the rule in that class and the exception in another.
_RULE, _EXCEPTION = 0.5, 0.05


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


def check(source: str | os.PathLike | Data) -> Inspection:
    """Looks for unreadable files, small classes, identical and nearly identical images, and telling sizes."""
    data = source if isinstance(source, Data) else load(source, skip_unreadable=True)
    splits = np.full(len(data), "images") if data.splits is None else data.splits
    counts = {
        name: dict(Counter(splits[data.labels == label].tolist()).most_common())
        for label, name in enumerate(data.classes)
    }
    findings = [
        Finding("unreadable", f"Unreadable files: {len(data.skipped)}.", list(data.skipped)),
        *_class_sizes(data),
        *_copies(data, "identical", "identical", _identical(data)),
        *_copies(data, "near", "nearly identical", _nearly_identical(data)),
        *_telling_formats(data),
    ]
    return Inspection(counts, [finding for finding in findings if finding.cases])


def _class_sizes(data: Data) -> Iterator[Finding]:
    trained = data.labels if data.splits is None else data.labels[data.splits != "test"]
    counts = np.bincount(trained, minlength=len(data.classes))
    small = [
        f"{name}: {n}"
        for name, n in zip(data.classes, counts, strict=True)
        if n < max(_FEW_IMAGES, counts.max() / _UNEVEN)
    ]
    yield Finding(
        "small_classes",
        f"Classes with few training images, where the largest has {counts.max()}: {len(small)}.",
        small,
    )


def _identical(data: Data) -> list[tuple[int, int]]:
    first: dict[str, int] = {}
    pairs = [
        (first.setdefault(digest, row), row)
        for row, digest in enumerate(() if data.digests is None else data.digests)
    ]
    return [(a, b) for a, b in pairs if a != b]


def _fingerprints(images: Float[Array, "n h w c"]) -> Float[Array, "n frequencies"]:
    """Low cosine coefficients, weighted so that the coarsest, which many scenes share, do not dominate."""
    coefficients = jax.scipy.fft.dctn(
        resize(luminance(images), _THUMBNAIL, _THUMBNAIL)[..., 0], axes=(1, 2), norm="ortho"
    )
    weights = np.hypot(*np.mgrid[:_FREQUENCIES, :_FREQUENCIES])
    flat = (coefficients[:, :_FREQUENCIES, :_FREQUENCIES] * weights[None]).reshape(len(images), -1)
    flat = jnp.sign(flat) * jnp.sqrt(jnp.abs(flat))
    return flat / (jnp.linalg.norm(flat, axis=1, keepdims=True) + 0.05)


def _nearly_identical(data: Data) -> list[tuple[int, int]]:
    """Each image with the most similar earlier one of another group, if that is very similar."""
    prints, pairs = data.map(_fingerprints).array(), []
    groups = np.unique(data.groups, return_inverse=True)[1]
    for start in range(0, len(data), _COMPARED_AT_ONCE):
        rows = np.arange(start, min(start + _COMPARED_AT_ONCE, len(data)))
        alike = prints[rows] @ prints[: rows[-1] + 1].T
        for row in rows[(alike > _NEARLY).sum(1) > 1]:
            others = alike[row - start, :row] * (groups[:row] != groups[row])
            if row and others.max() > _NEARLY:
                pairs.append((int(others.argmax()), int(row)))
    return pairs


def _copies(data: Data, kind: str, words: str, pairs: list[tuple[int, int]]) -> Iterator[Finding]:
    def finding(suffix: str, remark: str, chosen: Iterable[tuple[int, int]]) -> Finding:
        cases = [f"{data.names[a]} and {data.names[b]}" for a, b in chosen]
        return Finding(kind + suffix, f"Pairs of {words} images{remark}: {len(cases)}.", cases)

    yield finding("", "", pairs)
    if data.splits is not None:
        yield finding(
            "_across_splits", " across splits", (p for p in pairs if data.splits[p[0]] != data.splits[p[1]])
        )
    yield finding(
        "_with_two_labels", " with two labels", (p for p in pairs if data.labels[p[0]] != data.labels[p[1]])
    )


def _telling_formats(data: Data) -> Iterator[Finding]:
    if (files := data.files) is None:
        return
    headers = read_all(lambda row: read_header(Path(files[row])), len(data))
    totals = np.bincount(data.labels, minlength=len(data.classes))
    traits = {
        "size": (
            [f"{width}×{height}" for width, height, _ in headers],
            "Models see one size, but stretching leaves traces.",
        ),
        "colour": (
            ["grey" if is_grey else "colour" for *_, is_grey in headers],
            "A model can learn that instead of the scene.",
        ),
    }
    for trait, (values, consequence) in traits.items():
        counts: dict[str, Counter] = defaultdict(Counter)
        for value, label in zip(values, data.labels.tolist(), strict=True):
            counts[value][label] += 1
        cases, judged = [], np.flatnonzero(totals >= _FEW_IMAGES)
        for value, by_class in counts.items():
            usual = [
                data.classes[c] for c, n in sorted(by_class.items()) if c in judged and n >= _RULE * totals[c]
            ]
            if usual and (rare := sum(by_class[c] <= _EXCEPTION * totals[c] for c in judged)):
                cases.append(
                    f"{value} is usual in {', '.join(usual)}; it is rare or absent in {rare} other classes"
                )
        yield Finding(f"telling_{trait}", f"Image {trait} gives the class away. {consequence}", cases)
