"""Labelling any number of files, a few at a time."""

import csv
import logging
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from scenejax.apps.files import Named, named_files, path_cell, text_cell
from scenejax.apps.output_folder import OutputFolder, SortedCopies
from scenejax.apps.own_file import put_in_place, require_replaceable
from scenejax.data.images.cache import read_each
from scenejax.data.labels.folders import is_video
from scenejax.display.embedding import save_png
from scenejax.errors import InputError, printable
from scenejax.model.fitted import Model
from scenejax.model.heat import heat_map
from scenejax.model.timeline import scored_timeline
from scenejax.runtime.atomic import replacing_file, scratch_folder
from scenejax.runtime.progress import counted

_IMAGES_AT_ONCE = 128
_FAULTS_SHOWN = 10


class Row(NamedTuple):
    """An image, a segment of a video, or a file that could not be read."""

    path: str
    label: str = ""
    confidence: float | None = None
    unsure: bool | None = None
    error: str = ""
    start: float | None = None
    end: float | None = None
    runners_up: tuple[tuple[str, float], ...] = ()


def label_files(
    model: Model,
    paths: Iterable[str],
    interval: float,
    top: int = 1,
    sort_into: Path | None = None,
    explain: Path | None = None,
) -> Iterator[Row]:
    """Rows with `top` classes each. Sorted copies and heat maps are written as the rows are taken."""
    files: Iterable[Named] = named_files(paths)
    if sort_into or explain:
        files = list(files)  # The outputs may land in a folder that is still to be read.
    copies = SortedCopies(sort_into, model.classes) if sort_into else None
    maps = OutputFolder(explain) if explain else None
    for are_videos, alike in groupby(files, lambda named: is_video(named.file)):
        while some := list(islice(alike, 1 if are_videos else _IMAGES_AT_ONCE)):
            each = (
                [_video_rows(model, some[0], interval, top)] if are_videos else _image_rows(model, some, top)
            )
            for named, rows in zip(some, each, strict=True):
                if copies and not rows[0].error:
                    copies.add(named.file, *_verdict(rows))
                if maps and not rows[0].error and not are_videos:
                    figure = heat_map(model, named.file, rows[0].label).plot()
                    maps.put(named.inner.with_name(f"{named.inner.name}.png"), partial(save_png, figure))
                yield from rows


def _failed(named: Named, error: InputError) -> list[Row]:
    return [Row(named.given, error=str(error).removeprefix(f"{named.file}: "))]


def _runners_up(model: Model, label: str, chances: np.ndarray, top: int) -> tuple[tuple[str, float], ...]:
    best = [(model.classes[at], float(chances[at])) for at in np.argsort(-chances, kind="stable")[:top]]
    return tuple(pair for pair in best if pair[0] != label)[: top - 1]


def _image_rows(model: Model, files: list[Named], top: int) -> Iterator[list[Row]]:
    images = read_each(lambda index: model.preparation(files[index].file), len(files))
    answers = model.assess([image for image in images if isinstance(image, np.ndarray)])
    columns = answers.labels, answers.confidence.tolist(), answers.unsure.tolist(), answers.probabilities
    each = zip(*columns, strict=True)
    for named, image in zip(files, images, strict=True):
        if isinstance(image, InputError):
            yield _failed(named, image)
        else:
            label, confidence, unsure, chances = next(each)
            yield [
                Row(
                    named.given, label, confidence, unsure, runners_up=_runners_up(model, label, chances, top)
                )
            ]


def _video_rows(model: Model, named: Named, interval: float, top: int) -> list[Row]:
    try:
        segments = scored_timeline(model, named.file, interval)
    except InputError as error:
        return _failed(named, error)
    return [
        Row(
            named.given,
            s.label,
            s.confidence,
            s.unsure,
            "",
            s.start,
            s.end,
            _runners_up(model, s.label, p, top),
        )
        for s, p in segments
    ]


def _verdict(rows: list[Row]) -> tuple[str, bool]:
    """A file's class, and whether it is unsure. A video is sure of a class that surely fills most of it."""
    lengths = np.array([(row.end or 1) - (row.start or 0) for row in rows])
    labels, is_sure = (
        np.array([row.label for row in rows], object),
        np.array([not row.unsure for row in rows]),
    )
    label = max(dict.fromkeys(labels), key=lambda name: lengths[labels == name].sum())
    return label, bool(lengths[(labels == label) & is_sure].sum() <= lengths.sum() / 2)


def write_rows(rows: Iterable[Row], out: Path | None, top: int = 1) -> int:
    """Writes CSV to a file or the terminal, and returns how many rows are errors.

    A file is replaced only if this function wrote it, it is unchanged, and something was labelled.
    """
    if out is None:
        return len(_write_table(rows, sys.stdout, top)[1])
    require_replaceable(out := out.expanduser().resolve())
    with scratch_folder(out) as scratch:
        with replacing_file(draft := scratch / out.name) as file:
            labelled, failed = _write_table(counted("Labelled", rows), file, top)
        if labelled or not (out.exists() and out.stat().st_size):
            put_in_place(draft, out)
        else:
            faults = (printable(f"{row.path}: {row.error}") for row in failed[:_FAULTS_SHOWN])
            logging.getLogger(__name__).warning(
                "\n  ".join([f"Nothing was labelled, so {out} is left as it was.", *faults])
            )
    return len(failed)


def _write_table(rows: Iterable[Row], file: IO[str], top: int) -> tuple[int, list[Row]]:
    """Returns how many rows have a label, and those that have an error."""
    table, labelled, failed = csv.writer(file, lineterminator="\n"), 0, []
    ranks = [f"{column}_{rank}" for rank in range(2, top + 1) for column in ("label", "confidence")]
    table.writerow([*Row._fields[:-1], *ranks])
    for row in rows:
        confidence, start, end = (
            "" if value is None else round(value, 4) for value in (row.confidence, row.start, row.end)
        )
        unsure = "" if row.unsure is None else str(row.unsure).lower()
        others = [cell for name, chance in row.runners_up for cell in (text_cell(name), round(chance, 4))]
        cells = [
            path_cell(row.path),
            text_cell(row.label),
            confidence,
            unsure,
            text_cell(row.error),
            start,
            end,
        ]
        table.writerow([*cells, *others, *[""] * (len(ranks) - len(others))])
        file.flush()
        if row.error:
            failed.append(row)
        else:
            labelled += 1
    return labelled, failed
