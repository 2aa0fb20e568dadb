"""The files that users name, and cells that are safe in their spreadsheets."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from scenejax.data.labels.folders import media_files
from scenejax.errors import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


class Named(NamedTuple):
    """`given` is the path as the user would write it, and `inner` its part below a folder that they named."""

    file: Path
    given: str
    inner: Path


def named_files(paths: Iterable[str]) -> Iterator[Named]:
    """Each file, and the images and videos in each folder. A folder with none stands for itself."""
    for given in paths:
        path, inner = Path(given).expanduser(), None
        for file in media_files(path) if path.is_dir() else ():
            yield Named(file, os.path.join(given, inner := file.relative_to(path)), inner)  # noqa: PTH118
        if inner is None:
            yield Named(path, given, Path(path.name))


def text_cell(text: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return "'" * text.lstrip().startswith(_FORMULA_STARTS) + printable(text)


def path_cell(path: str) -> str:
    """As `text_cell`, but it still names the same file."""
    return "./" * path.lstrip().startswith(_FORMULA_STARTS) + printable(path)


def as_seen_from(folder: Path, file: Path) -> str:
    """A path for a table in `folder`. A table above its images can then be moved with them."""
    return file.as_posix().removeprefix(folder.as_posix().rstrip("/") + "/")


def encoding_to_keep(content: bytes, text: str) -> str:
    """Excel needs a byte order mark to take a file that it saved in another encoding for UTF-8."""
    return "utf-8" if content == text.encode() else "utf-8-sig"
