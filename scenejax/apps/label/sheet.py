"""Editing single cells of a user's table. Every other row is written back as it was."""

import csv
import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from scenejax.data.labels.cells import Layout, find_layout
from scenejax.errors import InputError

Cells = Mapping[str, str]


@dataclass(frozen=True)
class Sheet:
    """The text of each row, without its line ending. Rows are counted from 1, as in a spreadsheet."""

    rows: list[str]
    layout: Layout
    ending: str

    @staticmethod
    def parse(text: str, path: Path) -> "Sheet":
        """A table of two columns gets the usual header, without which it could not have a third."""
        try:
            layout, lines = find_layout(text, path), io.StringIO(text, newline="").readlines()
            reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
            ends = [reader.line_num for _ in reader]  # A quoted cell may hold line breaks.
        except csv.Error as error:
            raise InputError(f"{path} is not a readable table: {error}.") from error
        if "label" not in layout.columns and "tags" not in layout.columns:
            raise InputError(f"{path} has no column named 'label'. Add one, or choose another file.")
        rows = ["".join(lines[start:end]).rstrip("\r\n") for start, end in pairwise([0, *ends])]
        if layout.is_guessed:
            rows.insert(layout.above, layout.separator.join(layout.header))
            layout = layout._replace(above=layout.above + 1)
        return Sheet(rows, layout, "\r\n" if "\r\n" in text else "\n")

    @property
    def text(self) -> str:
        return self.ending.join(self.rows) + self.ending

    @property
    def _places(self) -> dict[str, int]:
        columns = self.layout.columns
        return {"label": columns.get("tags", 0)} | columns

    def edited(self, changes: Mapping[int, Cells], added: Iterable[Cells] = ()) -> "Sheet":
        """With these cells changed, and these rows at the end. A missing column is added on the right."""
        numbered = {**changes, **dict(enumerate(added, len(self.rows) + 1))}
        sheet = self
        for column in dict.fromkeys(name for cells in numbered.values() for name in cells if cells[name]):
            sheet = sheet if column in sheet._places else sheet._with_column(column)
        rows, places = sheet.rows + [""] * (len(numbered) - len(changes)), sheet._places
        for number, cells in numbered.items():
            row = next(csv.reader([rows[number - 1]], delimiter=self.layout.separator, skipinitialspace=True))
            row += [""] * (len(sheet.layout.header) - len(row))
            for column in cells.keys() & places.keys():
                row[places[column]] = cells[column]
            rows[number - 1] = self._joined(row)
        return replace(sheet, rows=rows)

    def _with_column(self, name: str) -> "Sheet":
        header, above, separator, _ = self.layout
        body = [row and row + separator for row in self.rows[above:]]
        rows = [*self.rows[: above - 1], self.rows[above - 1] + separator + name, *body]
        return replace(self, rows=rows, layout=self.layout._replace(header=[*header, name]))

    def _joined(self, cells: list[str]) -> str:
        csv.writer(text := io.StringIO(), delimiter=self.layout.separator).writerow(cells)
        return text.getvalue().removesuffix("\r\n")
