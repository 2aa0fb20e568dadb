"""Label tables, as spreadsheets, people, competitions and labelling tools write them."""

import ast
import math
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from scenejax.data.labels.cells import NoLabels, Row, read_rows
from scenejax.data.labels.folders import Entry
from scenejax.data.labels.references import FileFinder
from scenejax.data.labels.spelling import folded, single_label, split_named, usual_spellings
from scenejax.errors import InputError

LABEL_WORDS = re.compile("metadata|labels?|classes|annotations?|ground.?truth", re.IGNORECASE)
# This apostrophe keeps a spreadsheet from running a cell as a formula, and is no part of the label.
_TEXT_MARK = re.compile(r"^'(?=[=+@-])")


def read_table(
    table: Path,
    split: str | None = None,
    root: Path | None = None,
    guess: bool = True,
    needs_labels: bool = False,
) -> list[Entry]:
    """The table's files in sorted order, each once. A blank label stays blank.

    Args:
        table: The file. Its paths are relative to its folder.
        split: The split of the whole table, if its name or place gives one.
        root: The folder that the entries' names start from. The default is the table's.
        guess: The second of two columns is the label, whatever it is called.
        needs_labels: Refuse a table whose labels are all blank.
    """
    rows = read_rows(table, guess)
    labels = row_labels(rows, table)
    if needs_labels and not any(labels):
        raise NoLabels(f"{table} gives no labels.")
    entries = row_entries(rows, labels, table, split, root)
    return merged_entries(zip((line for line, _ in rows), entries, strict=True), table)


def row_entries(
    rows: list[tuple[int, Row]],
    labels: list[str],
    table: Path,
    split: str | None = None,
    root: Path | None = None,
) -> Iterator[Entry]:
    has_splits, finder = any(row.get("split") for _, row in rows), FileFinder(table.parent)
    named_split = split_of_table(table)
    for (line, row), label in zip(rows, labels, strict=True):
        where = f"{table}, row {line}"
        if not row["path"]:
            raise InputError(f"{where} has no path. Fill it in, or delete the row.")
        own_split = _split(row["split"] or split or "train", where) if has_splits else split
        file = finder.find(row["path"], own_split or named_split, where)
        yield Entry(
            file,
            os.path.relpath(file, root or table.parent).replace(os.sep, "/"),
            label,
            own_split,
            folded(row.get("group", "")) or None,
            _quality(row.get("quality", ""), where),
        )


def merged_entries(numbered: Iterable[tuple[int, Entry]], table: Path) -> list[Entry]:
    """Each file once, in sorted order. Rows that contradict each other are refused."""
    found: dict[Path, tuple[int, Entry]] = {}
    for line, entry in numbered:
        file, label = entry.file, entry.label
        earlier_line, earlier = found.setdefault(file, (line, entry))
        if earlier is entry:
            continue
        # A file may be listed once without a label, and again with one.
        earlier, entry = (e._replace(label=e.label or earlier.label or label) for e in (earlier, entry))
        found[file] = earlier_line, earlier
        for column in ("label", "split", "group"):
            if getattr(earlier, column) != getattr(entry, column):
                raise InputError(
                    f"{table}: {entry.name} has the {column} {getattr(earlier, column)!r} in row "
                    f"{earlier_line} and {getattr(entry, column)!r} in row {line}. Keep one of them."
                )
    return [found[file][1] for file in sorted(found)]


def split_of_table(table: Path) -> str | None:
    """The split in a name such as `train.csv` or `testLabels.csv`."""
    return split_named(LABEL_WORDS.sub("", table.stem))


def row_labels(rows: list[tuple[int, Row]], table: Path) -> list[str]:
    """Each row's one class, in its most usual spelling, or an empty text."""
    if not rows:
        raise NoLabels(f"{table} lists no files below its header.")
    cells = [row.get("label", row.get("tags", "")) for _, row in rows]
    if set(cells) <= {"", "-1"}:
        return [""] * len(cells)
    # A class may have a comma or a space in its name, so these separate only what is a class elsewhere.
    separators = r"[,|\s]" if "tags" in rows[0][1] else "[,|]"
    known, labels = {"", *map(folded, cells)}, {}
    for (line, _), cell in zip(rows, cells, strict=True):
        if cell not in labels:
            parts = re.split(separators, cell)
            tags = parts if len(parts) > 1 and known.issuperset(map(folded, parts)) else _tags(cell)
            labels[cell] = _TEXT_MARK.sub("", single_label(tags, f"{table}, row {line}"))
    usual = usual_spellings(labels[cell] for cell in cells)
    return [usual[folded(labels[cell])] for cell in cells]


def _tags(cell: str) -> list[str]:
    """Splits `a;b`, a list such as `["a", "b"]`, and Label Studio's `{"choices": ["a", "b"]}`."""
    try:
        value = ast.literal_eval(cell) if cell.startswith(("[", "{")) else cell
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        value = cell
    if isinstance(value, dict):
        value = value.get("choices")
    return [tag for item in (value if isinstance(value, list) else [cell]) for tag in str(item).split(";")]


def _split(cell: str, where: str) -> str:
    if (split := split_named(cell)) is None:
        raise InputError(f"{where} has the split {cell!r}; it must be train, val or test.")
    return split


def _quality(cell: str, where: str) -> float | None:
    if cell.casefold() in ("", "na", "n/a", "nan", "-"):
        return None
    try:
        if math.isfinite(value := float(cell.replace(",", ".").replace("−", "-"))):
            return value
    except ValueError:
        pass
    raise InputError(f"{where} has the quality {cell!r}; it must be a number, higher for a better image.")
