"""Replacing a file only if we wrote it and nobody has changed it since.

A hidden file beside it keeps the checksum of what we wrote, so the file itself stays plain.
"""

import hashlib
import shutil
from itertools import count
from pathlib import Path

from scenejax.errors import InputError
from scenejax.runtime.atomic import write_text


def require_replaceable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file. Give a file name, such as predictions.csv.")
    if not is_replaceable(path):
        raise InputError(
            f"{path} exists, and it was edited or was not written by this command, so it is kept. "
            "Choose another name, or delete it."
        )


def put_in_place(draft: Path, path: Path) -> None:
    """Moves `draft` to `path`. If that was edited meanwhile, both are kept, and an error says where."""
    written = _checksum(draft)
    if not is_replaceable(path):
        others = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
        put_in_place(draft, other := next(other for other in others if not other.exists()))
        raise InputError(f"{path} was edited during this run, so it is kept. The new results are in {other}.")
    if path.exists():
        shutil.copymode(path, draft)
        # Until the move, the earlier content must count as ours too, in case of a kill.
        written += f"\n{_checksum(path)}"
    write_text(_receipt(path), f"{written}\n")
    draft.replace(path)


def is_replaceable(path: Path) -> bool:
    if not path.exists() or not path.stat().st_size:
        return True
    return _receipt(path).is_file() and _checksum(path).encode() in _receipt(path).read_bytes().split()


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name}.scenejax")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
