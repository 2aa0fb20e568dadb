"""The label table while the page is open. It stays an ordinary file, which other programs may edit too.

Each of our edits has a number, and notes it in the rows that it changes. A spreadsheet that was opened
earlier saves a file that lacks the latest numbers, which is how we know to put those edits back.
"""

import os
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from scenejax.apps.files import as_seen_from, encoding_to_keep, path_cell, text_cell
from scenejax.apps.label.sheet import Sheet
from scenejax.data.labels.cells import parse_rows, read_text
from scenejax.data.labels.folders import Entry
from scenejax.data.labels.tables import merged_entries, row_entries, row_labels
from scenejax.errors import InputError
from scenejax.runtime.atomic import replacing_file

SKIPPED, NO_CLASS, RANDOM_CHECK = "skipped", "none of these", "random check"
_HEADER = "path,label\n"
_SECONDS_TO_SETTLE = 0.2


class Mark(NamedTuple):
    """What the user said of an image. `status` is empty or one of the three above, and so may `split` be."""

    label: str = ""
    status: str = ""
    split: str = ""

    @property
    def is_held_out(self) -> bool:
        return self.status == RANDOM_CHECK or self.split == "test"

    @property
    def is_seen(self) -> bool:
        return bool(self.label or self.status)


class TableUnreadable(OSError):
    """Another program has left the table in a state that the user must mend. Writes can then go on."""


class _Edit(NamedTuple):
    number: int
    added: Sequence[Entry]
    changes: dict[Path, tuple[Mark, Mark]]


class LabelTable:
    """`marks` and `groups` say what is on disk. A write that fails changes neither them nor the file.

    Attributes:
        version: Grows whenever the content changes.
        restored: How many labels were put back after a spreadsheet saved an older copy.
    """

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".csv", ".tsv", ".txt", ".tab") or path.is_dir():
            raise InputError(
                f"Cannot keep labels in {path}. Give the name of a CSV file, such as labels.csv."
            )
        self.path, self.version, self.restored = path, 0, 0
        self._history: list[_Edit] = []
        self._lock = FileLock(path.with_name(f".{path.name}.lock"), thread_local=False)
        self._content = b""
        self._number: int = 0
        self._parse(_HEADER.replace(",", "," if path.suffix.lower() == ".csv" else "\t"))
        if content := self._on_disk():
            self._load(content)

    def add(self, entries: Sequence[Entry]) -> None:
        """Lists those of the files that are not listed yet."""
        self._write(entries, {})

    def mark(self, marks: Mapping[Path, Mark]) -> dict[Path, tuple[Mark, Mark]]:
        """Returns the marks before and after, once they are on disk."""
        return self._write([], marks)

    def refresh(self) -> None:
        """Takes in what other programs have changed."""
        if self._on_disk() != self._content:
            self._write([], {})

    def _on_disk(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""

    def _write(self, added: Sequence[Entry], marks: Mapping[Path, Mark]) -> dict[Path, tuple[Mark, Mark]]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._lock:
            self._catch_up()
            edit = self._save(added, marks)
        self._history.append(edit)
        return edit.changes

    def _catch_up(self) -> None:
        content = self._content
        while (now := self._on_disk()) != content:
            content = now
            time.sleep(_SECONDS_TO_SETTLE)  # The other program may not have finished writing.
        if content == self._content:
            return
        if not content:  # Deleted or emptied. That is no reason to forget the labels.
            return self._store(self._sheet)
        earlier = self._content
        try:
            self._load(content)
            self._put_back([edit for edit in self._history if edit.number > self._number])
        except (InputError, OSError) as error:
            self._content = earlier  # So the next write tries again.
            raise (TableUnreadable(str(error)) if isinstance(error, InputError) else error) from None

    def _put_back(self, unseen: list[_Edit]) -> None:
        """Where the spreadsheet has changed a label as well, its word counts."""
        added = [entry for edit in unseen for entry in edit.added]
        marks = {entry.file: _mark_of(entry) for entry in added} | self.marks
        for edit in unseen:
            for file, (before, after) in edit.changes.items():
                if file in marks and marks[file].label == before.label:
                    marks[file] = after
        changed = {file: mark for file, mark in marks.items() if mark != self.marks.get(file, Mark())}
        self._save(added, changed)
        self.restored += sum(bool(mark.label) for mark in changed.values())

    def _save(self, added: Sequence[Entry], marks: Mapping[Path, Mark]) -> _Edit:
        number = 1 + max(self._number, self._history[-1].number if self._history else 0)
        new = {file: Entry(file, "", "") for file in marks} | {entry.file: entry for entry in added}
        new = {file: entry for file, entry in new.items() if file not in self.marks}
        now = {file: _mark_of(entry) for file, entry in new.items()}
        changes = {file: (self.marks.get(file) or now[file], mark) for file, mark in marks.items()}
        changes = {file: (before, after) for file, (before, after) in changes.items() if before != after}
        if not new and not changes:
            return _Edit(number - 1, [], {})

        cells = {file: _changed_cells(*change, number) for file, change in changes.items()}
        rows = [self._new_cells(entry) | cells.get(file, {}) for file, entry in new.items()]
        if rows:
            rows[0].setdefault("page_note", f"listed #{number}")
        edits = {row: own for file, own in cells.items() for row in self._rows.get(file, ())}
        first = len(self._sheet.rows) + 1
        self._store(self._sheet.edited(edits, rows))

        self._rows |= {file: [row] for row, file in enumerate(new, first)}
        self.marks |= now | {file: after for file, (_, after) in changes.items()}
        self.groups |= {file: entry.group for file, entry in new.items() if entry.group}
        self._number, self.version = number, self.version + 1
        return _Edit(number, list(new.values()), changes)

    def _new_cells(self, entry: Entry) -> dict[str, str]:
        path, (label, _, split) = path_cell(as_seen_from(self.path.parent, entry.file)), _mark_of(entry)
        return {
            "path": path,
            "label": text_cell(label),
            "split": split,
            "group": text_cell(entry.group or ""),
        }

    def _store(self, sheet: Sheet) -> None:
        content, target = sheet.text.encode(self._encoding), Path(os.path.realpath(self.path))
        with replacing_file(target, binary=True) as file:
            file.write(content)
            if target.exists():
                shutil.copymode(target, file.name)
        self._sheet, self._content = sheet, content

    def _load(self, content: bytes) -> None:
        text = read_text(self.path)
        self._parse(text if text.strip() else _HEADER)
        self._content, self._encoding = content, encoding_to_keep(content, text)
        self.version += 1

    def _parse(self, text: str) -> None:
        sheet = Sheet.parse(text, self.path)
        rows = parse_rows(sheet.text, self.path)
        labels = row_labels(rows, self.path) if rows else []
        entries = list(zip((number for number, _ in rows), row_entries(rows, labels, self.path), strict=True))
        marks = {entry.file: _mark_of(entry) for entry in merged_entries(entries, self.path)}
        self._sheet, self._encoding, self._number = sheet, "utf-8", 0
        self._rows: dict[Path, list[int]] = {}
        for (number, entry), (_, row) in zip(entries, rows, strict=True):
            self._rows.setdefault(entry.file, []).append(number)
            status, _, edit = row.get("page_note", "").rpartition(" #")
            self._number = max(self._number, int(edit) if edit.isdecimal() else 0)
            if status in ((RANDOM_CHECK,) if marks[entry.file].label else (SKIPPED, NO_CLASS)):
                marks[entry.file] = marks[entry.file]._replace(status=status)
        self.marks: dict[Path, Mark] = marks
        self.groups: dict[Path, str] = {entry.file: entry.group for _, entry in entries if entry.group}


def _mark_of(entry: Entry) -> Mark:
    return Mark(entry.label, "", "" if entry.split in (None, "train") else str(entry.split))


def _changed_cells(before: Mark, after: Mark, number: int) -> dict[str, str]:
    note = after.status or ("labelled" if after.label else "cleared")
    split = {"split": after.split} if after.split != before.split else {}
    return {"label": text_cell(after.label), **split, "page_note": f"{note} #{number}"}
