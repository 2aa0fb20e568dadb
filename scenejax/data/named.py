"""Data sets that are known by name, and finding the folder that a source stands for."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from scenejax.data.demo import write_demo, write_photos
from scenejax.errors import InputError
from scenejax.runtime.cache import cached_folder
from scenejax.runtime.download import download_folder


class NamedSet(NamedTuple):
    """`write` fills a folder with the set; `by_hand` says what to fetch if that fails."""

    credit: str
    write: Callable[[Path], None]
    by_hand: str


def from_archive(credit: str, url: str, inner: str, digest: str) -> NamedSet:
    """A set that is the folder `inner` of a tar archive."""
    by_hand = f"the content of the folder {inner!r} in {url}"
    return NamedSet(credit, partial(download_folder, url, inner, digest), by_hand)


NAMED_SETS = {
    "demo": NamedSet("Tiles of sample photos from scikit-image", write_demo, "class folders of images"),
    "sample_photos": NamedSet("Sample photos from scikit-image", write_photos, "sharp photos"),
    "15scene": from_archive(
        "Oliva and Torralba 2001; Fei-Fei and Perona 2005; Lazebnik, Schmid and Ponce 2006",
        "https://github.com/lionelmessi6410/Scene-Recognition-with-Bag-of-Words/archive/"
        "1bbc11cd060f792b54b86baa8a5f7483133b9f2c.tar.gz",
        "data",
        "146002b31b26a2588a0b8e59ab47f0846cd49558a888787ea842b8eceac3b132",
    ),
}


def locate(source: str | os.PathLike) -> Path:
    """The folder itself, or else that name under `SCENEJAX_DATA`, or else a named set in the cache."""
    name = os.fspath(source)
    if not name:
        raise InputError("The data source is empty. Give a folder or the name of a set.")
    path = Path(name).expanduser()
    if path.is_dir():
        return path.absolute()
    if path.exists():
        raise InputError(f"{name} is a file. Give a folder of images.")
    home = os.environ.get("SCENEJAX_DATA")
    if home and name == path.name and (held := Path(home, name).expanduser()).is_dir():
        return held.absolute()
    if (named := NAMED_SETS.get(name.lower())) is None:
        known = ", ".join(NAMED_SETS)
        raise InputError(f"There is no folder {name!r}, here or under SCENEJAX_DATA. Named sets: {known}.")
    if name != name.lower():
        return locate(name.lower())
    try:
        return cached_folder("sets", name, named.write)
    except InputError as error:
        raise InputError(
            f"Cannot get {name}: {error}. Put {named.by_hand} into {Path(home or 'FOLDER', name)}"
            + ("." if home else ", and set SCENEJAX_DATA=FOLDER.")
        ) from error
