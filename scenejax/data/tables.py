"""Label tables: CSV or TSV files with a path and a label, as spreadsheets and people write them."""

import csv
import io
import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from scenejax.data.folders import IMAGE_SUFFIXES, SPLIT_NAMES, VIDEO_SUFFIXES, Entry
from scenejax.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab")
MOST_TABLE_BYTES = 2**27
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
# Where a table has two names for one column, the earlier one here counts.
_HEADINGS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image", "imagename", "video"),
    "label": ("label", "class", "classname", "category", "scene"),
    "split": ("split",),
    "group": ("group",),
    "quality": ("quality",),
}

Row = dict[str, str]


def read_table(table: Path) -> list[Entry]:
    """The table's files in sorted order, each once. Paths are relative to the table."""
    rows = list(_rows(table))
    if not rows:
        raise InputError(f"{table} lists no files below its header.")
    # "forest" and "Forest" are one class, under the more usual spelling.
    counted = Counter(row["label"] for _, row in rows)
    spellings = {_folded(label): label for label in sorted(counted, key=lambda s: (counted[s], s.swapcase()))}
    has_splits, listing = any(row.get("split") for _, row in rows), cache(_listing)
    found: dict[Path, tuple[int, Entry]] = {}
    for line, row in rows:
        where = f"{table}, row {line}"
        if not row["path"] or not row["label"]:
            raise InputError(
                f"{where} has no {'label' if row['path'] else 'path'}. Fill it in, or delete the row."
            )
        file = Path(os.path.normpath(table.parent / row["path"].replace("\\", "/")))
        file = _as_spelled_on_disk(file, listing)
        entry = Entry(
            file,
            Path(os.path.relpath(file, table.parent)).as_posix(),
            unicodedata.normalize("NFC", spellings[_folded(row["label"])]),
            _split(row.get("split", ""), where) if has_splits else None,
            _folded(row.get("group", "")) or None,
            _quality(row.get("quality", ""), where),
        )
        earlier_line, earlier = found.setdefault(file, (line, entry))
        for column in ("label", "split", "group"):
            if getattr(earlier, column) != getattr(entry, column):
                raise InputError(
                    f"{table}: {entry.name} has the {column} {getattr(earlier, column)!r} in row "
                    f"{earlier_line} and {getattr(entry, column)!r} in row {line}. Keep one of them."
                )
    return [found[file][1] for file in sorted(found)]


def _rows(table: Path) -> Iterator[tuple[int, Row]]:
    """Each row that is not empty, with its number as a spreadsheet shows it."""
    if table.stat().st_size > MOST_TABLE_BYTES:
        raise InputError(f"{table} is larger than {MOST_TABLE_BYTES >> 20} MiB, the most for a label table.")
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = str(from_bytes(table.read_bytes(), cp_isolation=encodings, threshold=1).best() or "")
    try:
        separator, skipped, columns, width = _layout(text, table)
        for line, cells in islice(enumerate(_cells(text, separator), 1), skipped, None):
            row = {name: cells[at] if at < len(cells) else "" for name, at in columns.items()}
            if any(cells[width:]):
                raise InputError(
                    f"{table}, row {line} has more cells than the header. Quote its {separator!r}."
                )
            if any(row.values()):
                yield line, row
    except csv.Error as error:
        raise InputError(f"{table} is not a readable table: {error}.") from error


def _cells(text: str, separator: str) -> Iterator[list[str]]:
    for cells in csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True):
        yield [cell.strip() for cell in cells]


def _layout(text: str, table: Path) -> tuple[str, int, dict[str, int], int]:
    """The separator, the rows down to the header, each column's place, and the header's width."""
    for separator in _SEPARATORS:
        for number, cells in enumerate(islice(_cells(text, separator), _ROWS_ABOVE_HEADER)):
            names = [re.sub(r"[\W_]", "", cell).casefold() for cell in cells]
            known = {column: [n for n in options if n in names] for column, options in _HEADINGS.items()}
            if known["path"] and known["label"]:
                if twice := [name for found in known.values() for name in found[:1] if names.count(name) > 1]:
                    raise InputError(f"{table} has two columns named {twice[0]!r}. Keep one of them.")
                columns = {column: names.index(found[0]) for column, found in known.items() if found}
                return separator, number + 1, columns, len(cells)
            if len(cells) == 2 and Path(cells[0]).suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
                return separator, number, {"path": 0, "label": 1}, 2
    raise InputError(f"{table} has no header with the columns 'path' and 'label'. Add one.")


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _listing(folder: Path) -> dict[str, list[Path]]:
    children: dict[str, list[Path]] = {}
    for child in folder.iterdir() if folder.is_dir() else ():
        children.setdefault(_folded(child.name), []).append(child)
    return children


def _as_spelled_on_disk(file: Path, listing: Callable[[Path], dict[str, list[Path]]]) -> Path:
    """Windows and macOS ignore letter case and how accents are stored, so a table may differ in those."""
    if file.exists() or file.parent == file:
        return file
    matches = listing(_as_spelled_on_disk(file.parent, listing)).get(_folded(file.name), [])
    return matches[0] if len(matches) == 1 else file


def _split(cell: str, where: str) -> str:
    if (cell.casefold() or "train") not in SPLIT_NAMES:
        raise InputError(f"{where} has the split {cell!r}; it must be train, val or test.")
    return SPLIT_NAMES[cell.casefold() or "train"]


def _quality(cell: str, where: str) -> float | None:
    if cell.casefold() in ("", "na", "n/a", "nan", "-"):
        return None
    try:
        if math.isfinite(value := float(cell.replace(",", ".").replace("−", "-"))):
            return value
    except ValueError:
        pass
    raise InputError(f"{where} has the quality {cell!r}; it must be a number, higher for a better image.")
