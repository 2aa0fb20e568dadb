"""Writing the images to label next into a label table, or adding them to one that is being filled in."""

import csv
import io
import re
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from scenejax.apps.files import as_seen_from, encoding_to_keep, path_cell, text_cell
from scenejax.apps.own_file import is_replaceable, put_in_place
from scenejax.data.dataset import Data
from scenejax.data.images.bands import BandsLike
from scenejax.data.labels.cells import read_rows, read_text
from scenejax.data.labels.class_list import ClassesLike, class_key, given_spellings, parse_classes
from scenejax.data.labels.tables import read_table
from scenejax.data.pile import with_classes
from scenejax.data.sources import load
from scenejax.data.splits import without_given_test
from scenejax.data.video import is_keyframe
from scenejax.errors import InputError
from scenejax.recipes.suggesting import require_count, suggest
from scenejax.runtime.atomic import replacing_file, scratch_folder

_COLUMNS = ("path", "label", "guess")
_HEADER = re.compile(r'"?path"?([,;\t|]) *"?label"?\1 *"?guess"?(?:\1|\r|\n|$)', re.IGNORECASE)


class Written(NamedTuple):
    """How many images were suggested, and how many labels there were to go by."""

    images: int
    labels: int


def write_suggestions(
    source: str,
    count: int,
    out: Path,
    *,
    classes: ClassesLike | None = None,
    about: str | None = None,
    unlabelled: str | None = None,
    random: bool = False,
    seed: int = 0,
    bands: BandsLike | None = None,
    skip_unreadable: bool = False,
) -> Written:
    """What `scenejax suggest` does. If `out` has been edited, its labels count, and it is continued."""
    require_count(count, random)
    out, described = out.expanduser().absolute(), None if classes is None else parse_classes(classes)
    listed = {} if _is_fresh(out) else _listed(out)
    data = load(
        source, classes=described, unlabelled=unlabelled, bands=bands, skip_unreadable=skip_unreadable
    )
    data = without_given_test(data)[0]
    # A video's keyframes lie in the cache, where a table should not point.
    data = data.take(data.is_labelled | np.array([not is_keyframe(file) for file in _files(data)], np.bool_))
    data, seen = _with_listed(data, listed, fixed_classes=described is not None)
    found = suggest(
        jax.random.key(seed), data, count, classes=described, about=about, random=random, skip=seen
    )
    if not found.paths:
        raise InputError(
            f"There is nothing to suggest: every image in {source} has a label, is in {out.name} already, or "
            "is a copy of such an image. Add more with --unlabelled FOLDER. For videos, first run "
            "`scenejax keyframes`."
        )
    cells = [
        (path_cell(as_seen_from(out.parent, Path(path))), "", text_cell(guess))
        for path, guess in zip(found.paths, found.guesses, strict=True)
    ]
    _write(out, cells)
    return Written(len(cells), int(data.is_labelled.sum()))


def _files(data: Data) -> list[Path]:
    assert data.files is not None
    return list(map(Path, data.files))


def _is_fresh(out: Path) -> bool:
    if out.exists() and not out.is_file():
        raise InputError(f"{out} is not a file. Give a file name, such as labels.csv.")
    return is_replaceable(out)


def _separator(out: Path, text: str) -> str:
    if not (header := _HEADER.match(text)):
        raise InputError(
            f"{out} exists, and does not begin with the columns path, label and guess, so it is kept. "
            "Choose another name."
        )
    return header[1]


def _listed(out: Path) -> dict[Path, str]:
    _separator(out, read_text(out))
    return {entry.file.resolve(): entry.label for entry in read_table(out)} if read_rows(out) else {}


def _with_listed(data: Data, listed: dict[Path, str], fixed_classes: bool) -> tuple[Data, list[int]]:
    """The data with the table's labels, and the rows that the table lists."""
    files = [file.resolve() for file in _files(data)] if listed else []
    seen = [row for row, file in enumerate(files) if file in listed]
    labels = {row: label for row in seen if (label := listed[files[row]])}
    if not fixed_classes:
        data = with_classes(data, {class_key(n): n for n in (*labels.values(), *data.classes)}.values())
    spelled = given_spellings(labels.values(), data.classes)
    return data.with_labels(list(labels), [spelled[label] for label in labels.values()]), seen


def _write(out: Path, cells: list[tuple[str, str, str]]) -> None:
    added = io.StringIO()
    if _is_fresh(out):
        csv.writer(added, lineterminator="\n").writerows([_COLUMNS, *cells])
        with scratch_folder(out) as folder:
            (draft := folder / out.name).write_bytes(added.getvalue().encode())
            put_in_place(draft, out)
        return
    text = read_text(out)  # Read again, since the user may have gone on labelling.
    ending = "\r\n" if "\r\n" in text else "\n"
    csv.writer(added, delimiter=_separator(out, text), lineterminator=ending).writerows(cells)
    encoding = encoding_to_keep(out.read_bytes(), text)
    with replacing_file(out, binary=True) as file:
        file.write((text + ending * (not text.endswith("\n")) + added.getvalue()).encode(encoding))
