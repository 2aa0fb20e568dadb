"""Writes that leave either the old content or the new, whenever they are interrupted.

A writer fills a hidden draft beside its target, and holds a lock beside that. A kill frees the lock, which is
how the next writer in that folder tells an abandoned draft from one in use.
"""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from filelock import FileLock

from scenejax.runtime.disk import is_disk_full

_LEFTOVER = re.compile(r"\.(?P<target>.+)\.(?P<role>draft|previous|scenejax-lock)-(?P<token>[0-9a-f]+)")
# A folder with more entries is searched for drafts only once, or filling it would take quadratic time.
_MOST_ENTRIES = 1000
_crowded: set[Path] = set()


def remove(path: Path) -> None:
    """Deletes a file or a folder, if it exists. A link is deleted, and not followed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


class _Write(NamedTuple):
    """The paths of one attempt to replace `target`."""

    target: Path
    draft: Path
    previous: Path
    lock: Path

    @classmethod
    def of(cls, target: Path, token: str) -> Self:
        roles = ("draft", "previous", "scenejax-lock")
        return cls(target, *(target.with_name(f".{target.name}.{role}-{token}") for role in roles))

    def tidy(self) -> None:
        remove(self.draft)
        if self.previous.exists():
            # It is renamed before it is deleted, so that half a folder is never put back.
            self.previous.rename(self.draft if self.target.exists() else self.target)
            remove(self.draft)

    @contextmanager
    def held(self, timeout: float = -1) -> Iterator[None]:
        """Holds the lock, and tidies up afterwards. A lock that stays taken raises `TimeoutError`."""
        lock = FileLock(self.lock, timeout=timeout)
        lock.acquire()
        try:
            yield
        finally:
            try:
                self.tidy()
            finally:
                lock.release()
            self.lock.unlink(missing_ok=True)


def recover(path: Path) -> None:
    """Deletes the drafts that killed writers left beside `path`, and puts back what they had moved aside."""
    with suppress(OSError):
        if len(names := os.listdir(path.parent)) > _MOST_ENTRIES:  # noqa: PTH208
            _crowded.add(path.parent)
        for found in filter(None, map(_LEFTOVER.fullmatch, names)):
            # Without a lock beside it, a file of another name may be the user's own.
            if found["target"] == path.name or found["role"] == "scenejax-lock":
                write = _Write.of(path.with_name(found["target"]), found["token"])
                with suppress(OSError), write.held(timeout=0):
                    pass


@contextmanager
def _writing(path: Path) -> Iterator[_Write]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.parent not in _crowded:
            recover(path)
        with (write := _Write.of(path, uuid.uuid4().hex[:8])).held():
            yield write
    except OSError as error:
        hidden = str(error.filename).startswith(str(path.with_name(f".{path.name}.")))
        if hidden or (is_disk_full(error) and error.filename is None):
            error.filename = str(path)
        raise


@contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """Yields an empty, private folder that is deleted after the block, or by the next writer after a kill."""
    with _writing(beside) as write:
        write.draft.mkdir(mode=0o700)
        yield write.draft


@contextmanager
def replacing_file(path: Path, binary: bool = False) -> Iterator[IO[Any]]:
    """Yields an open file that takes the place of `path` if the block succeeds."""
    with _writing(path) as write:
        with (
            write.draft.open("wb")
            if binary
            else write.draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file
        ):
            yield file
            file.flush()
            os.fsync(file.fileno())
        write.draft.replace(path)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yields an empty folder that takes the place of `path` if the block succeeds."""
    with _writing(path) as write:
        write.draft.mkdir()
        yield write.draft
        if path.exists():
            path.rename(write.previous)
        write.draft.rename(path)


def write_text(path: Path, text: str) -> None:
    with replacing_file(path) as file:
        file.write(text)


def write_json(path: Path, value: Any) -> None:
    """Replaces a file with strict JSON, which has no NaN."""
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")
