"""Labelling any number of files, a few at a time."""

import csv
import logging
import sys
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from scenejax.apps.files import Named, named_files, path_cell, text_cell
from scenejax.apps.own_file import put_in_place, require_replaceable
from scenejax.data.images.cache import read_each
from scenejax.data.labels.folders import is_video
from scenejax.errors import InputError, printable
from scenejax.model.fitted import Model
from scenejax.model.timeline import timeline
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


def label_files(model: Model, paths: Iterable[str], interval: float) -> Iterator[Row]:
    for are_videos, files in groupby(named_files(paths), lambda named: is_video(named.file)):
        while some := list(islice(files, 1 if are_videos else _IMAGES_AT_ONCE)):
            yield from _video_rows(model, some[0], interval) if are_videos else _image_rows(model, some)


def _failed(named: Named, error: InputError) -> Row:
    return Row(named.given, error=str(error).removeprefix(f"{named.file}: "))


def _image_rows(model: Model, files: list[Named]) -> Iterator[Row]:
    images = read_each(lambda index: model.preparation(files[index].file), len(files))
    answers = model.assess([image for image in images if isinstance(image, np.ndarray)])
    each = zip(answers.labels, answers.confidence.tolist(), answers.unsure.tolist(), strict=True)
    for named, image in zip(files, images, strict=True):
        yield _failed(named, image) if isinstance(image, InputError) else Row(named.given, *next(each))


def _video_rows(model: Model, named: Named, interval: float) -> list[Row]:
    try:
        segments = timeline(model, named.file, interval=interval)
    except InputError as error:
        return [_failed(named, error)]
    return [Row(named.given, s.label, s.confidence, s.unsure, "", s.start, s.end) for s in segments]


def write_rows(rows: Iterable[Row], out: Path | None) -> int:
    """Writes CSV to a file or the terminal, and returns how many rows are errors.

    A file is replaced only if this function wrote it, it is unchanged, and something was labelled.
    """
    if out is None:
        return len(_write_table(rows, sys.stdout)[1])
    require_replaceable(out := out.expanduser().resolve())
    with scratch_folder(out) as scratch:
        with replacing_file(draft := scratch / out.name) as file:
            labelled, failed = _write_table(counted("Labelled", rows), file)
        if labelled or not (out.exists() and out.stat().st_size):
            put_in_place(draft, out)
        else:
            faults = (printable(f"{row.path}: {row.error}") for row in failed[:_FAULTS_SHOWN])
            logging.getLogger(__name__).warning(
                "\n  ".join([f"Nothing was labelled, so {out} is left as it was.", *faults])
            )
    return len(failed)


def _write_table(rows: Iterable[Row], file: IO[str]) -> tuple[int, list[Row]]:
    """Returns how many rows have a label, and those that have an error."""
    table, labelled, failed = csv.writer(file, lineterminator="\n"), 0, []
    table.writerow(Row._fields)
    for row in rows:
        confidence, start, end = (
            "" if value is None else round(value, 4) for value in (row.confidence, row.start, row.end)
        )
        unsure = "" if row.unsure is None else str(row.unsure).lower()
        table.writerow(
            [path_cell(row.path), text_cell(row.label), confidence, unsure, text_cell(row.error), start, end]
        )
        file.flush()
        if row.error:
            failed.append(row)
        else:
            labelled += 1
    return labelled, failed
