"""Writes that leave either the old content or the new, whenever they are interrupted."""

import glob
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


def _sibling(path: Path, role: str) -> Path:
    return path.with_name(f".{path.name}.{role}-{uuid.uuid4().hex[:8]}")


@contextmanager
def replacing_file(path: Path, binary: bool = False) -> Iterator[IO[Any]]:
    """Yields an open file that takes the place of `path` if the block succeeds."""
    draft = _sibling(path, "draft")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with (
            draft.open("wb")
            if binary
            else draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file
        ):
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing_file(path) as file:
        file.write(text)


def write_json(path: Path, value: Any) -> None:
    """Replaces a file with strict JSON, which has no NaN."""
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def remove_drafts(path: Path) -> None:
    """Deletes what a killed writer of the folder `path` left. The caller must be its only writer."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.draft-*"):
        shutil.rmtree(draft, ignore_errors=True)


def recover_folder(path: Path) -> None:
    """Puts the old folder back, if a kill came between the two renames of `replacing_folder`."""
    for previous in path.parent.glob(f".{glob.escape(path.name)}.previous-*"):
        if not path.exists():
            previous.rename(path)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yields an empty folder that takes the place of `path` if the block succeeds."""
    draft, previous = _sibling(path, "draft"), _sibling(path, "previous")
    draft.mkdir(parents=True)
    try:
        yield draft
        if path.exists():
            path.rename(previous)
        draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if previous.exists() and not path.exists():
            previous.rename(path)
        shutil.rmtree(previous, ignore_errors=True)
