"""Finding the images and videos in a folder."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from scenejax.data.labels.spelling import folded, usual_spellings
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
# A folder with this file holds copies that a model sorted, or its heat maps. It is read only if it is named.
OUTPUT_MARK = ".scenejax-output"
_SYSTEM_NAMES = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "__pycache__")


class Entry(NamedTuple):
    """One file. `name` is what reports call it. A missing label is empty; all else missing is `None`."""

    file: Path
    name: str
    label: str
    split: str | None = None
    group: str | None = None
    quality: float | None = None


def unlabelled_entries(files: Iterable[Path], root: Path) -> list[Entry]:
    return [Entry(file, file.relative_to(root).as_posix(), "") for file in files]


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def media_files(folder: Path, above: Iterable[Path] = ()) -> Iterator[Path]:
    """Every image and video below a folder, in sorted order, each once.

    Links are followed, unless they lead back to one of the folders `above`.
    """
    return _walk(folder, {parent.resolve() for parent in above})


def image_files(folder: Path) -> list[Path]:
    return [file for file in media_files(folder) if not is_video(file)]


def loose_files(folder: Path) -> Iterator[Path]:
    """The images and videos that lie directly in a folder."""
    return filter(_is_media, children(folder))


def subfolders(folder: Path) -> list[Path]:
    """The folders directly in `folder` that have an image or a video somewhere below them."""
    # Only a link can raise in `DirEntry.is_dir`, and `Path.is_dir` is slow for many files.
    found = [folder / item.name for item in _scan(folder) if item.is_symlink() or item.is_dir()]
    return [child for child in found if _holds_inputs(child) and any(media_files(child, [folder]))]


def unify_spelling(entries: list[Entry]) -> list[Entry]:
    """Makes `forest`, `Forest` and `forest ` one class, spelled as most of its training images spell it."""
    usual = usual_spellings(entry.label for entry in entries)
    usual |= usual_spellings(entry.label for entry in entries if entry.split == "train")
    return [entry._replace(label=usual[folded(entry.label)]) for entry in entries]


def children(folder: Path) -> Iterator[Path]:
    """What a folder holds, sorted, without hidden files and those of the operating system."""
    return (folder / item.name for item in _scan(folder))


def _scan(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as items:
            shown = [item for item in items if item.name[0] != "." and item.name not in _SYSTEM_NAMES]
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    return sorted(shown, key=lambda item: os.path.normcase(item.name))


def _holds_inputs(path: Path) -> bool:
    return path.is_dir() and not os.path.exists(path / OUTPUT_MARK)  # noqa: PTH110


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
    for child in children(folder):
        if _is_media(child):
            if (
                target := Path(os.path.realpath(child)) if child.is_symlink() else real / child.name
            ) not in visited:
                visited.add(target)
                yield child
        elif _holds_inputs(child):
            yield from _walk(child, visited)
