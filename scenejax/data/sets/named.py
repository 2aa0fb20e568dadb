"""Data sets that are known by name, and finding the files that a source stands for."""

import os
from collections.abc import Callable
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from scenejax.data.images.decoding import Preparation
from scenejax.data.labels.cells import TABLE_SUFFIXES
from scenejax.data.labels.folders import Entry, image_files
from scenejax.data.labels.layouts import list_folder
from scenejax.data.labels.partitions import read_partition
from scenejax.data.labels.tables import read_table
from scenejax.data.sets.catalogue import TABLE, write_hub_set, write_tfds
from scenejax.data.sets.demo import write_demo, write_photos
from scenejax.errors import InputError
from scenejax.runtime.cache import cached_folder, fingerprint
from scenejax.runtime.download import content_digest, download_file, download_folder
from scenejax.runtime.run_folder import is_run_folder

_INDOOR_LISTS = {"train": "TrainImages.txt", "test": "TestImages.txt"}


class NamedSet(NamedTuple):
    """A row of `NAMED_SETS`.

    Attributes:
        write: Fills a folder with the set.
        by_hand: What to fetch if that fails.
        content: The folder's digest or, where none is known, its number of images.
        entries: Lists the folder.
        folder: Another set, whose files this one uses.
    """

    credit: str
    write: Callable[[Path], None]
    by_hand: str
    content: str | int | None = None
    entries: Callable[[Path], list[Entry]] = list_folder
    folder: str | None = None


def from_archive(
    credit: str, url: str, inner: str, content: str | int, nested: str | None = None
) -> NamedSet:
    """A set that is the folder `inner` below an archive's top folder."""
    by_hand = f"the content of the folder {inner!r} in {url}" if inner else f"the class folders of {url}"
    return NamedSet(credit, partial(download_folder, url, inner, nested=nested), by_hand, content)


def from_hub(credit: str, repository: str, revision: str, images: int) -> NamedSet:
    by_hand = f"the class folders of https://huggingface.co/datasets/{repository}/tree/{revision}"
    return NamedSet(credit, partial(write_hub_set, repository, revision), by_hand, images)


def from_tfds(credit: str, name: str, by_hand: str = "its class folders", fetch: bool = True) -> NamedSet:
    """Without `fetch`, only a copy that TensorFlow Datasets has already prepared is used."""

    def entries(folder: Path) -> list[Entry]:
        return read_table(folder / TABLE) if (folder / TABLE).exists() else list_folder(folder)

    return NamedSet(credit, partial(write_tfds, name, fetch=fetch), by_hand, entries=entries)


def indoor67(archive: str, lists: str, images: int) -> NamedSet:
    """Its standard split is two lists of files, which leave out more than half of the images."""

    def write(folder: Path) -> None:
        for name in _INDOOR_LISTS.values():
            download_file(f"{lists}/{name}", folder / name)
        download_folder(archive, "", folder)

    def entries(folder: Path) -> list[Entry]:
        if not all((folder / name).exists() for name in _INDOOR_LISTS.values()):
            return list_folder(folder)
        root = folder / "Images" if (folder / "Images").is_dir() else folder
        paths = read_partition({split: folder / name for split, name in _INDOOR_LISTS.items()})
        return [Entry(root / path, path, path.partition("/")[0], split) for path, split in paths]

    by_hand = f"the class folders of {archive}, and TrainImages.txt and TestImages.txt from {lists},"
    return NamedSet("Quattoni and Torralba 2009", write, by_hand, images, entries)


def _thirteen_scenes(folder: Path) -> list[Entry]:
    return [entry for entry in list_folder(folder) if entry.label.lower() not in ("industrial", "store")]


def _write_small_aid(folder: Path) -> None:
    by_class = groupby(list_source("aid"), lambda entry: entry.label)
    for label, entries in by_class:
        (folder / label).mkdir()
        for entry in islice(entries, 100):
            Image.fromarray(Preparation(150, 3)(entry.file)).save(folder / label / f"{entry.file.stem}.png")


_SCENES = from_archive(
    "Oliva and Torralba 2001; Fei-Fei and Perona 2005; Lazebnik, Schmid and Ponce 2006",
    "https://github.com/lionelmessi6410/Scene-Recognition-with-Bag-of-Words/archive/"
    "1bbc11cd060f792b54b86baa8a5f7483133b9f2c.tar.gz",
    "data",
    "146002b31b26a2588a0b8e59ab47f0846cd49558a888787ea842b8eceac3b132",
)
_PHOTOS = "https://github.com/tegg89/SRCNN-Tensorflow/archive/78be1a24697935fc39a3a8cf59a6632264afade7.tar.gz"

NAMED_SETS = {
    "demo": NamedSet("Tiles of sample photos from scikit-image", write_demo, "class folders of images"),
    "sample_photos": NamedSet("Sample photos from scikit-image", write_photos, "sharp photos"),
    "15scene": _SCENES,
    "13scene": _SCENES._replace(entries=_thirteen_scenes, folder="15scene"),
    "t91": from_archive("Yang, Wright, Huang and Ma 2010", _PHOTOS, "Train", 91),
    "set5": from_archive("Bevilacqua et al. 2012", _PHOTOS, "Test/Set5", 5),
    "indoor67": indoor67(
        "https://groups.csail.mit.edu/vision/LabelMe/NewImages/indoorCVPR_09.tar",
        "https://web.mit.edu/torralba/www",
        15_620,
    ),
    "caltech101": from_archive(
        "Fei-Fei, Fergus and Perona 2004",
        "https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip",
        "",
        9144,
        nested="101_ObjectCategories.tar.gz",
    ),
    "aid": from_hub("Xia et al. 2017", "blanchon/AID", "d9b5531544523f29d365a77a007b2ace3cea6882", 10_000),
    "aid150": NamedSet("Xia et al. 2017", _write_small_aid, "class folders of AID's images"),
    "rsscn7": from_archive(
        "Zou et al. 2015",
        "https://github.com/palewithout/RSSCN7/archive/6d77849df87d242b323184ab096e44dd63730c7e.tar.gz",
        "",
        2800,
    ),
    "sun397": from_tfds(
        "Xiao et al. 2010",
        "sun397/standard-part1-120k",
        "the folders a to y of SUN397.tar.gz, and Training_01.txt and Testing_01.txt of Partitions.zip "
        "(see https://vision.princeton.edu/projects/2010/SUN/),",
        fetch=False,
    ),
    "uc_merced": from_tfds("Yang and Newsam 2010", "uc_merced"),
    "resisc45": from_tfds(
        "Cheng, Han and Lu 2017",
        "resisc45",
        "the class folders of NWPU-RESISC45.rar, which must be downloaded by hand from "
        "https://1drv.ms/u/s!AmgKYzARBl5ca3HNaHIlzp_IXjs,",
    ),
    "eurosat": from_tfds("Helber et al. 2019", "eurosat"),
    "places365": from_tfds("Zhou et al. 2017", "places365_small"),
}


def list_source(source: str | os.PathLike) -> list[Entry]:
    """The labelled files of anything that `load` takes."""
    name, path = os.fspath(source), Path(source).expanduser()
    if path.is_file():
        if path.suffix.lower() not in TABLE_SUFFIXES:
            raise InputError(
                f"{name} is a file. Give a folder of class folders, or a table saved as CSV, TSV or JSONL."
            )
        return read_table(Path(os.path.normpath(path.absolute())))
    if name.startswith("tfds:"):
        named = from_tfds("", name.removeprefix("tfds:"))
        return named.entries(
            _fetch(name, f"tfds-{fingerprint([name, os.environ.get('TFDS_DATA_DIR')])}", named)
        )
    known = None if _is_own_folder(name) else NAMED_SETS.get(name.lower())
    return (known.entries if known else list_folder)(locate(source))


def _is_own_folder(name: str) -> bool:
    """A run folder that is named after a set does not hide that set."""
    path = Path(name).expanduser()
    return path.is_dir() and not (name.lower() in NAMED_SETS and is_run_folder(path))


def locate(source: str | os.PathLike) -> Path:
    """The folder itself, or else that name under `SCENEJAX_DATA`, or else a named set in the cache."""
    name = os.fspath(source)
    if not name:
        raise InputError("The data source is empty. Give a folder or the name of a set.")
    path = Path(name).expanduser()
    if _is_own_folder(name):
        return path.absolute()
    if path.is_file():
        raise InputError(f"{name} is a file. Give a folder of images.")
    home = os.environ.get("SCENEJAX_DATA")
    if home and name == path.name and (held := Path(home, name).expanduser()).is_dir():
        return held.absolute()
    if (named := NAMED_SETS.get(name.lower())) is None:
        known = ", ".join(NAMED_SETS)
        raise InputError(
            f"There is no file or folder {name!r}, here or under SCENEJAX_DATA. Named sets: {known}."
        )
    if name != (proper := named.folder or name.lower()):
        return locate(proper)
    try:
        return _fetch(name, name, named)
    except InputError as error:
        raise InputError(
            f"{error} Put {named.by_hand} into {Path(home or 'FOLDER', name)}"
            + ("." if home else ", and set SCENEJAX_DATA=FOLDER.")
        ) from error


def _fetch(name: str, entry: str, named: NamedSet) -> Path:
    def write_and_check(folder: Path) -> None:
        named.write(folder)
        if named.content is not None:
            found = content_digest(folder) if isinstance(named.content, str) else len(image_files(folder))
            if found != named.content:
                raise InputError("the downloaded files are not the expected ones")

    try:
        return cached_folder("sets", entry, write_and_check)
    except InputError as error:
        raise InputError(f"Cannot get {name}: {error}.") from error
