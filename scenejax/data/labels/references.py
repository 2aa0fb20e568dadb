"""Finding the file that a cell of a label table stands for. An address is never fetched."""

import operator
import os
import posixpath
import re
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from scenejax.data.labels.folders import media_files
from scenejax.data.labels.spelling import folded, splits_among
from scenejax.errors import InputError

_ADDRESS = re.compile(r"\w\w+://|/?data/(upload|local-files)/")
_LOCAL_FILES = re.compile(r"data/local-files/?\?d=([^&]*)")
_UPLOAD = re.compile(r"upload/(?:\d+/)?[0-9a-f]{8}-([^/]+)$")
_ELSEWHERE = re.compile(r"/|\.\./|[A-Za-z]:/")


class FileFinder:
    """Looks for a path as it is written, and then among all the images below the table's folder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._listing = folder, cache(_listing)

    def find(self, cell: str, split: str | None, where: str) -> Path:
        """The one file that matches or, if none does, the missing path, which loading then reports."""
        written = cell.replace("\\", "/")
        file = Path(os.path.normpath(self._folder / written))
        try:
            if (file := self._as_spelled_on_disk(file)).is_file():
                return file
            # A file that is missing from a folder that exists is not its namesake in another folder.
            moved = "/" in written and not file.parent.is_dir()
        except OSError:  # An address may be too long for a file's name.
            moved = True
        matches = self._matches(written, moved)
        if split:
            matches = self._in_split(matches, split)
        if len(matches) > 1:
            first, second = (match.relative_to(self._folder).as_posix() for match in matches[:2])
            raise InputError(
                f"{where} names {cell!r}, which could be {first} or {second}. Write the file's whole path, "
                "with its folder and extension."
            )
        return matches[0] if matches else file

    def _in_split(self, matches: list[Path], split: str) -> list[Path]:
        """Competitions number their training and test images alike, so `1` of train.csv is not test/1.jpg."""
        folders = {match: match.parts[len(self._folder.parts) : -1] for match in matches}
        named = splits_among(name for names in folders.values() for name in names)
        splits = {match: set(map(named.get, names)) for match, names in folders.items()}
        own = [match for match in matches if split in splits[match]]
        return own or [match for match in matches if split != "train" or "test" not in splits[match]]

    def _matches(self, written: str, moved: bool) -> list[Path]:
        if is_address := bool(_ADDRESS.match(written)):
            local = _LOCAL_FILES.search(written)
            written = unquote(local[1] if local else written.partition("?")[0]).replace("\\", "/")
        *folders, name = map(folded, posixpath.normpath(written).split("/"))
        from_elsewhere = moved and (is_address or bool(_ELSEWHERE.match(written)))
        by_depth: dict[int, list[Path]] = {}
        for file, own in self._by_name.get(name, ()):
            shared = sum(takewhile(bool, map(operator.eq, reversed(own), reversed(folders))))
            if shared == len(folders) or from_elsewhere or (moved and shared == len(own)):
                by_depth.setdefault(shared, []).append(file)
        if not by_depth and (upload := _UPLOAD.search(written)):
            return self._by_upload_name.get(_as_uploaded(upload[1]), [])
        return by_depth[max(by_depth)] if by_depth else []

    @cached_property
    def _files(self) -> list[Path]:
        return list(media_files(self._folder))

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[Path, list[str]]]]:
        """Each file with its folders, under its name with and without the extension."""
        index: dict[str, list[tuple[Path, list[str]]]] = {}
        for file in self._files:
            folders = [folded(part) for part in file.parts[len(self._folder.parts) : -1]]
            for name in {folded(file.name), folded(file.stem)}:
                index.setdefault(name, []).append((file, folders))
        return index

    @cached_property
    def _by_upload_name(self) -> dict[str, list[Path]]:
        return _indexed(self._files, _as_uploaded)

    def _as_spelled_on_disk(self, file: Path) -> Path:
        """Windows and macOS ignore letter case and how accents are stored, so a table may differ in those."""
        if file.exists() or file.parent == file:
            return file
        matches = self._listing(self._as_spelled_on_disk(file.parent)).get(folded(file.name), [])
        return matches[0] if len(matches) == 1 else file


def _as_uploaded(name: str) -> str:
    """Label Studio puts underscores for the spaces in an uploaded file's name, and drops other signs."""
    return re.sub(r"[^-\w.]", "", folded(name).replace(" ", "_"))


def _listing(folder: Path) -> dict[str, list[Path]]:
    return _indexed(folder.iterdir() if folder.is_dir() else (), folded)


def _indexed(files: Iterable[Path], key: Callable[[str], str]) -> dict[str, list[Path]]:
    index: dict[str, list[Path]] = {}
    for file in files:
        index.setdefault(key(file.name), []).append(file)
    return index
