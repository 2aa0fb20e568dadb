"""The label tables that lie in a folder of images, as Hugging Face, Kaggle and Roboflow put them there."""

from pathlib import Path

from scenejax.data.labels.cells import TABLE_SUFFIXES, NoLabels
from scenejax.data.labels.folders import Entry, children, subfolders
from scenejax.data.labels.levels import descent
from scenejax.data.labels.spelling import folded, letters, names_packing, split_named, splits_among
from scenejax.data.labels.tables import LABEL_WORDS, read_table, split_of_table
from scenejax.errors import InputError


def find_label_tables(root: Path) -> dict[Path, str | None]:
    """The tables that are named like lists of labels, at the top or in a split folder, with their splits."""
    places: dict[Path, str | None] = dict.fromkeys(chain := descent(root))
    folders = subfolders(chain[-1])
    for name, split in splits_among(folder.name for folder in folders).items():
        places |= dict.fromkeys(descent(chain[-1] / name, in_split=True), split)
    if len(folders) == 1:
        places.setdefault(folders[0], None)
    return {
        file: split_of_table(file) or split
        for place, split in places.items()
        for file in children(place)
        if file.suffix.lower() in TABLE_SUFFIXES and _is_named_for_labels(file)
    }


def is_metadata(table: Path) -> bool:
    """Whether it is Hugging Face's table, which may hold captions or anything else in place of labels."""
    return table.stem.lower() == "metadata"


def _is_named_for_labels(table: Path) -> bool:
    """A sample submission or a file of predictions has a label column too, but not the true labels."""
    rest = LABEL_WORDS.sub("", table.stem)
    return bool(split_named(rest) or names_packing(rest) or (rest != table.stem and not letters(rest)))


def read_tables(tables: dict[Path, str | None], root: Path) -> list[Entry]:
    """The rows of all the tables. One that has no split takes it from the folder that its file lies in."""
    found: dict[Path, tuple[Path, Entry]] = {}
    for table, split in tables.items():
        try:
            entries = read_table(table, split, root, guess=not is_metadata(table), needs_labels=True)
        except NoLabels:
            continue
        for entry in entries:
            earlier_table, earlier = found.setdefault(entry.file, (table, entry))
            labels = {folded(earlier.label), folded(entry.label)} - {""}
            if len(labels) > 1 or len({earlier.split, entry.split} - {None}) > 1:
                raise InputError(
                    f"{earlier_table} and {table} give {entry.name} different labels or splits. Correct one "
                    "of them, or give the table to use instead of the folder."
                )
            found[entry.file] = (
                table,
                earlier._replace(label=earlier.label or entry.label, split=earlier.split or entry.split),
            )
    top = descent(root)[-1]
    named = {top / name: split for name, split in splits_among(f.name for f in subfolders(top)).items()}
    entries = [
        entry._replace(split=entry.split or _split_around(entry, named))
        for _, (_, entry) in sorted(found.items())
    ]
    if {entry.split for entry in entries} <= {None, "train"}:
        return [entry._replace(split=None) for entry in entries]
    return [entry._replace(split=entry.split or "train") for entry in entries]


def _split_around(entry: Entry, folders: dict[Path, str]) -> str | None:
    """A folder that is named after the label of its images is a class, even if that is "train"."""
    for folder, split in folders.items():
        if entry.file.is_relative_to(folder) and folded(folder.name) != folded(entry.label):
            return split
    return None
