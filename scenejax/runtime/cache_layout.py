"""Telling the cache's own entries from a user's files, which may lie in the very same folders.

Every entry carries `MARK` in its name. Those of release 0.2.0 do not, and are known by their content.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import platformdirs

KINDS = ("images", "features", "keyframes", "sets", "restorers", "compiled")
MARK = ".scenejax-cache"
# What follows a program's name in JAX's compilation cache.
COMPILED_ENDING = r"-[0-9a-f]{64}-(cache|atime)"

_FINGERPRINT = "[0-9a-f]{24}"
_UNMARKED_CONTENT = {
    "images": r"pixels|facts\.json",
    "keyframes": r"\d{6,}\.\d\ds\.jpg",
    "restorers": "model",
}
_FEATURE_TABLE = b"CREATE TABLE rows (key BLOB PRIMARY KEY, value BLOB)"


def usual_root() -> Path:
    return platformdirs.user_cache_path("scenejax")


def own_entries(root: Path, kind: str) -> list[Path]:
    """The files and folders of one kind that scenejax made."""
    return [path for path in _listing(root / kind) if is_own(path)]


def is_own(path: Path) -> bool:
    """Whether scenejax made this entry of one of the `KINDS`, beyond doubt."""
    if path.parent.name != "sets" or MARK in path.name:
        return _looks_own(path)
    # An unmarked set looks like any folder of images, so it counts only where nothing else is a user's.
    root = path.parent.parent
    return _looks_own(path) and (
        root == usual_root()
        or all(kind.name in KINDS and all(map(_looks_own, _visible(kind))) for kind in _visible(root))
    )


def _looks_own(path: Path) -> bool:
    kind, name = path.parent.name, path.name
    if MARK in name:
        return True
    if kind == "compiled":
        return bool(re.fullmatch(f".+{COMPILED_ENDING}", name)) and path.is_file()
    if kind == "features":
        if not (re.fullmatch(rf"{_FINGERPRINT}\.sqlite", name) and path.is_file()):
            return False
        with path.open("rb") as file:
            return _FEATURE_TABLE in file.read(2**14)
    # A folder had an empty lock file beside it, and a killed build left a draft.
    if not (found := re.fullmatch(r"\.(.+)\.draft-[0-9a-f]{8}|(.+?)(\.lock)?", name)):
        return False
    entry = path.with_name(found[1] or found[2])
    lock = path.with_name(f"{entry.name}.lock")
    if entry.is_symlink() or entry.is_file() or not lock.is_file() or lock.stat().st_size:
        return False
    return kind == "sets" or (
        bool(re.fullmatch(_FINGERPRINT, entry.name))
        and all(re.fullmatch(_UNMARKED_CONTENT[kind], inner.name) for inner in _visible(entry))
    )


def _listing(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() else []


def _visible(folder: Path) -> Iterator[Path]:
    return (path for path in _listing(folder) if not path.name.startswith("."))
