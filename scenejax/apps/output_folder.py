"""Folders of sorted copies and of heat maps. No file in them is ever replaced, and no input is moved."""

import filecmp
import hashlib
import re
import shutil
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

from scenejax.data.labels.folders import OUTPUT_MARK
from scenejax.errors import InputError
from scenejax.runtime.atomic import scratch_folder

_NOT_IN_NAMES = re.compile(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]|^[. ]|[. ]$')
_LONGEST_NAME = 60


class OutputFolder:
    """A new folder gets a mark, so that its files are not taken for inputs when a folder above it is read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser()
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{folder} is a file. Give the name of a folder.")
        _make_marked(self.folder)

    def put(self, name: Path, write: Callable[[Path], object]) -> None:
        """A file that is there already stays. If it differs, the new one gets a longer name."""
        with scratch_folder(self.folder / "new") as scratch:
            write(draft := scratch / name.name)
            (target := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            while target.exists() or target.is_symlink():
                if target.is_file() and filecmp.cmp(draft, target, shallow=False):
                    return
                with draft.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
                target = target.with_stem(f"{target.stem}-{digest[:8]}")
            shutil.move(draft, target)


class SortedCopies(OutputFolder):
    """A folder for each class. Unsure images are apart, in `unsure/CLASS`, which `fit` does not read."""

    def __init__(self, folder: Path, classes: Sequence[str]) -> None:
        super().__init__(folder)
        *names, self._unsure = _folder_names([*classes, "unsure"])
        self._names = dict(zip(classes, names, strict=True))

    def add(self, file: Path, label: str | None, is_unsure: bool) -> None:
        if is_unsure:
            _make_marked(self.folder / self._unsure)
        place = Path(self._unsure if is_unsure else "", "" if label is None else self._names[label])
        self.put(place / file.name, lambda draft: shutil.copy2(file, draft))


def _make_marked(folder: Path) -> None:
    if not folder.exists():
        folder.mkdir(parents=True)
        (folder / OUTPUT_MARK).touch()


def _folder_names(classes: Sequence[str]) -> list[str]:
    """Names that every system allows, and that differ by more than letter case."""
    names: dict[str, str] = {}
    for name in classes:
        safe = _NOT_IN_NAMES.sub("_", name[:_LONGEST_NAME]) or "_"
        choices = (safe if number == 1 else f"{safe}-{number}" for number in count(1))
        free = next(choice for choice in choices if choice.casefold() not in names)
        names[free.casefold()] = free
    return list(names.values())
