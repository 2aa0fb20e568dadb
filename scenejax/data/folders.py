"""Reading labels and splits from the layout of a folder."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from scenejax.errors import InputError

# Camera raw files are listed so that they are reported, and not left out in silence.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".avif"}
    | {".heic", ".heif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm", ".tga", ".jxl", ".exr"}
    | {".cr2", ".cr3", ".nef", ".arw", ".dng", ".raf", ".orf", ".rw2"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".wmv", ".flv"}
    | {".3gp", ".ogv", ".mxf"}
)
_SYSTEM_NAMES = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "__pycache__")
SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
    "testing": "test",
}


class Entry(NamedTuple):
    """One labelled file. `name` is what reports call it. What the source does not give is `None`."""

    file: Path
    name: str
    label: str
    split: str | None = None
    group: str | None = None
    quality: float | None = None


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def media_files(folder: Path) -> Iterator[Path]:
    """Every image and video below a folder, in sorted order. Links are followed, and each file comes once."""
    return _walk(folder, set())


def image_files(folder: Path) -> list[Path]:
    return [file for file in media_files(folder) if not is_video(file)]


def list_classes(root: Path) -> list[Entry]:
    """The images and videos of `root/CLASS/`, or of `root/SPLIT/CLASS/`."""
    folders = [child for child in _children(root) if child.is_dir()]
    splits = [f for f in folders if f.name.lower() in SPLIT_NAMES and _holds_folders(f)]
    # "train" is also a fine name for a class, so only a folder of folders counts as a split.
    if not splits:
        entries = _list_split(root, None, root)
    elif strays := [folder.name for folder in folders if folder not in splits and image_files(folder)]:
        raise InputError(
            f"{root} has the split folder {splits[0].name!r}, but also images in {strays[0]!r}, which is not "
            "a split with class folders inside. Move that folder away, or put its images in class folders "
            "below train, val or test."
        )
    else:
        entries = [
            e for folder in splits for e in _list_split(folder, SPLIT_NAMES[folder.name.lower()], root)
        ]
    if not entries:
        raise InputError(f"{root} holds no class folders with images. The layout is FOLDER/CLASS/image.jpg.")
    return unify_spelling(entries)


def _list_split(folder: Path, split: str | None, root: Path) -> list[Entry]:
    children = _children(folder)
    above = {root.resolve(), folder.resolve()}
    entries = [
        Entry(file, file.relative_to(root).as_posix(), unicodedata.normalize("NFC", child.name), split)
        for child in children
        if child.is_dir()
        for file in _walk(child, set(above))
    ]
    if loose := [child for child in children if _is_media(child)]:
        raise InputError(
            f"{len(loose)} images lie directly in {folder}, such as {loose[0].name!r}, and so have no class. "
            "The layout is FOLDER/CLASS/image.jpg."
        )
    return entries


def unify_spelling(entries: list[Entry]) -> list[Entry]:
    """Makes `test/Forest` the class of `train/forest`, unless one split uses both spellings."""
    spellings: dict[str, list[tuple[str | None, str]]] = {}
    for split, label in dict.fromkeys((entry.split, entry.label) for entry in entries):
        spellings.setdefault(label.strip().casefold(), []).append((split, label))
    renamed: dict[str, str] = {}
    for uses in spellings.values():
        by_split = dict(uses)
        if len(by_split) == len(uses):
            renamed |= {label: by_split.get("train", uses[0][1]) for _, label in uses}
    return [entry._replace(label=renamed.get(entry.label, entry.label)) for entry in entries]


def _children(folder: Path) -> list[Path]:
    try:
        children = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    return [child for child in children if not child.name.startswith(".") and child.name not in _SYSTEM_NAMES]


def _holds_folders(folder: Path) -> bool:
    return any(child.is_dir() for child in _children(folder))


def _is_media(path: Path) -> bool:
    if path.suffix.lower() in IMAGE_SUFFIXES or is_video(path):
        return not path.is_dir()
    return not path.suffix and path.is_file() and _looks_like_an_image(path)


def _looks_like_an_image(path: Path) -> bool:
    try:
        Image.open(path, formats=("JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP")).close()
    except (OSError, Image.DecompressionBombError):
        return False
    return True


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    for child in _children(folder):
        if _is_media(child):
            if (
                target := Path(os.path.realpath(child)) if child.is_symlink() else real / child.name
            ) not in visited:
                visited.add(target)
                yield child
        elif child.is_dir():
            yield from _walk(child, visited)
