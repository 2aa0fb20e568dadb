"""From the bytes of a label table to rows of named cells."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes

from scenejax.data.labels.folders import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from scenejax.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".jsonl")
MOST_TABLE_BYTES = 2**27
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
# Where a table has two names for one column, the earlier one here counts.
_HEADINGS = {
    "path": "path filepath imagepath file filename image imagename video imagefile imagefilename img imgpath "
    "imgname fname photo imageid imgid imageurl url id imagelabel",
    "label": "label class classname category scene choice labelname target classid labelid categoryid",
    "tags": "labels tags choices",
    "split": "split",
    "group": "group",
    "quality": "quality",
    "page_note": "pagenote",
}
# Windows-1252 has a character for nearly every byte, so other code pages decode without an error. No Western
# language has what they turn into: words of nothing but accents and signs, or signs in the middle of a word.
_GARBLED = re.compile(
    r"[¡-ÿ]{4}|(?<![A-Za-z¡-ÿ])[¡-ÿ]{2,3}(?![A-Za-z¡-ÿ])|[ÂÃ][¡-¿]"
    r"|[ƒ†‡ˆ‰˜¢¤¦¨¬¯³¶¸¹¼¾][A-Za-zÀ-ÿ]|[a-zA-Z][‚„‹›±¿][a-z]"
)

Line = tuple[int, list[str]]
Row = dict[str, str]


class NoLabels(InputError):
    """A table that gives no labels at all, such as a competition's list of test images."""


class Layout(NamedTuple):
    """`above` is the number of rows above the first file. `is_guessed` means that `header` is not written."""

    header: list[str]
    above: int
    separator: str
    is_guessed: bool

    @property
    def columns(self) -> dict[str, int]:
        """The place of each column that has a meaning."""
        return _columns(self.header)


def read_rows(table: Path, guess: bool = True) -> list[tuple[int, Row]]:
    """Each row that is not empty, with its number as a spreadsheet shows it.

    With `guess`, the second of two columns is the label, whatever it is called.
    """
    return parse_rows(read_text(table), table, guess)


def parse_rows(text: str, table: Path, guess: bool = True) -> list[tuple[int, Row]]:
    if table.suffix.lower() == ".jsonl":
        return _named(*_json_lines(text, table), table, "")
    try:
        header, above, separator, _ = find_layout(text, table, guess)
        return _named(header, islice(_lines(text, separator), above, None), table, separator)
    except csv.Error as error:
        raise InputError(f"{table} is not a readable table: {error}.") from error


def find_layout(text: str, table: Path, guess: bool = True) -> Layout:
    for finds in (_header, _two_columns) if guess else (_header,):
        for separator in _SEPARATORS:
            if found := finds(list(islice(_lines(text, separator), _ROWS_ABOVE_HEADER))):
                return Layout(*found, separator, finds is _two_columns)
    raise NoLabels(
        f"{table} has no header with the columns 'path' and 'label'. Add one, or rename those two."
    )


def read_text(table: Path) -> str:
    try:
        if table.stat().st_size > MOST_TABLE_BYTES:
            raise InputError(
                f"{table} is larger than {MOST_TABLE_BYTES >> 20} MiB, the most for a label table."
            )
        read = from_bytes(table.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    except OSError as error:
        raise InputError(f"Cannot read {table}: {error.strerror}.") from error
    if read is None or "\0" in str(read) or (read.encoding == "cp1252" and _GARBLED.search(str(read))):
        raise InputError(
            f"Cannot read {table}, because its encoding is not UTF-8, UTF-16 or Windows-1252. Save it as "
            "UTF-8. In Excel, choose the file type 'CSV UTF-8'."
        )
    return str(read)


def _lines(text: str, separator: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return enumerate(([cell.strip() for cell in cells] for cells in reader), 1)


def _json_lines(text: str, table: Path) -> tuple[list[str], list[Line]]:
    """The keys of a file with a JSON object on each line, and the values as cells."""
    records = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            records[number] = {**json.loads(line.strip() or "{}")}
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(
                f'{table}, row {number} is not a JSON object like {{"file_name": "a.jpg", "label": "a"}}.'
            ) from error
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    if not _names_both(header):
        raise NoLabels(f"{table} does not have both the keys 'file_name' and 'label'.")
    return header, [(n, [_cell(record.get(key)) for key in header]) for n, record in records.items()]


def _cell(value: object) -> str:
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)


def _header(lines: list[Line]) -> tuple[list[str], int] | None:
    """The header, and the number of rows down to it."""
    for number, cells in lines:
        if _names_both(cells) or _is_one_hot(cells, lines[number:]):
            return cells, number
    return None


def _two_columns(lines: list[Line]) -> tuple[list[str], int] | None:
    """A header for a table of a file and its label, and the number of rows above its first file."""
    for number, cells in lines:
        if len(cells) == 2 and Path(cells[0]).suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
            return ["path", "label"], number - 1
        if len(cells) == 2 and _columns(cells) == {"path": 0} and cells[1]:
            return ["path", "label"], number
    return None


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).casefold()


def _columns(header: list[str]) -> dict[str, int]:
    names = list(map(_plain, header))
    places = {
        column: [names.index(name) for name in known.split() if name in names]
        for column, known in _HEADINGS.items()
    }
    return {column: found[0] for column, found in places.items() if found}


def _names_both(header: list[str]) -> bool:
    columns = _columns(header)
    return "path" in columns and ("label" in columns or "tags" in columns)


def _class_columns(header: list[str]) -> list[int]:
    known = _columns(header).values()
    return [at for at, heading in enumerate(header) if heading and at not in known]


def _is_one_hot(header: list[str], below: list[Line]) -> bool:
    """Whether there is a column of zeros and ones for each class."""
    if "path" not in _columns(header) or len(classes := _class_columns(header)) < 2:
        return False
    marks = {cell for _, cells in below for at in classes for cell in cells[at : at + 1]}
    return "1" in marks and marks <= {"", "0", "1"}


def _named(header: list[str], body: Iterable[Line], table: Path, separator: str) -> list[tuple[int, Row]]:
    columns, names, rows = _columns(header), list(map(_plain, header)), []
    if twice := [names[at] for at in columns.values() if names.count(names[at]) > 1]:
        raise InputError(f"{table} has two columns named {twice[0]!r}. Keep one of them.")
    one_hot = [] if _names_both(header) else _class_columns(header)
    if "label" in columns:
        columns.pop("tags", None)
    for number, cells in body:
        if any(cells[len(header) :]):
            raise InputError(
                f"{table}, row {number} has more cells than the header. Quote its {separator!r}."
            )
        cells += [""] * (len(header) - len(cells))
        row = {column: cells[at] for column, at in columns.items()}
        if one_hot:
            row["label"] = ";".join(header[at] for at in one_hot if cells[at] not in ("", "0"))
        if any(row.values()):
            rows.append((number, row))
    return rows
