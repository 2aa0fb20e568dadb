"""Reading labels and splits from the layout of a folder, and from the label tables that lie in it."""

import sys
from collections.abc import Collection
from pathlib import Path

from scenejax.data.labels.folders import (
    Entry,
    loose_files,
    media_files,
    subfolders,
    unify_spelling,
    unlabelled_entries,
)
from scenejax.data.labels.levels import descent, require_class_level
from scenejax.data.labels.partitions import is_filed_by_initial, list_by_initial
from scenejax.data.labels.sidecars import find_label_tables, is_metadata, read_tables
from scenejax.data.labels.spelling import (
    folded,
    letters,
    names_unlabelled,
    single_label,
    splits_among,
)
from scenejax.errors import InputError, printable


def list_folder(root: Path) -> list[Entry]:
    """The images and videos below a folder. Any that are left out are counted aloud."""
    tables = find_label_tables(root)
    listed: list[Entry] = []
    entries: list[Entry] = []
    table_fault = folder_fault = None
    try:
        listed = read_tables(tables, root)
    except InputError as error:
        table_fault = error
    tabled = {entry.split or "train" for entry in listed}
    try:
        entries = _list_classes(root, tabled)
    except InputError as error:
        folder_fault = error
    # Beside class folders, a table may be just a note, unless it is Hugging Face's metadata.
    tables_decide = len({entry.label for entry in entries}) < 2 or any(map(is_metadata, tables))
    if table_fault and tables_decide:
        raise table_fault
    if folder_fault and "train" not in tabled:
        if subfolders(top := descent(root)[-1]) or not any(loose_files(top)):
            raise folder_fault
        return unlabelled_entries(loose_files(top), root)
    if pair := _disagreement(entries, listed):
        if tables_decide:
            entries = [entry for entry in entries if entry.split not in {None, *tabled}]
        elif {folded(e.label) for e in entries}.isdisjoint(folded(e.label) for e in listed):
            raise InputError(
                f"Cannot tell what the classes of {root} are: {pair[0].name} lies in the folder "
                f"{pair[0].label!r}, but a table there, such as {next(iter(tables)).name}, labels it "
                f"{pair[1].label!r}. Give that table instead of the folder, or move the table away."
            )
    splits, files = {entry.split for entry in entries}, {entry.file for entry in entries}
    if None not in splits:
        added = [
            entry for entry in listed if (entry.split or "train") not in splits and entry.file not in files
        ]
        entries += [entry._replace(split=entry.split or "train") for entry in added] if entries else added
    left_out = sorted(set(media_files(root)) - {entry.file for entry in entries})
    # A table may list only those images of a pile that have a label so far.
    piles = {entry.file.parent for entry in entries if entry.split is None}
    entries += unlabelled_entries((file for file in left_out if file.parent in piles), root)
    if left_out := [file for file in left_out if file.parent not in piles]:
        example = printable(left_out[0].relative_to(root).as_posix())
        count = f"{len(left_out)} file{'s' * (len(left_out) > 1)}"
        print(f"Left out {count} with no label or split, such as {example}.", file=sys.stderr)
    return unify_spelling(entries)


def _list_classes(root: Path, tabled: Collection[str]) -> list[Entry]:
    """Reads `CLASS/` or `SPLIT/CLASS/`. The splits that are `tabled` need no class folders."""
    top = descent(root)[-1]
    folders = subfolders(top)
    if is_filed_by_initial(folders):
        return list_by_initial(root, top)
    named = splits_among(folder.name for folder in folders)
    # "train" is also a fine name for a class, so only a folder of folders marks a level of splits.
    if not any(folder.name in named and subfolders(folder) for folder in folders):
        return _list_split(top, None, root)
    levels = {folder: descent(folder, in_split=True) for folder in folders if folder.name in named}
    if strays := [f.name for f in folders if f not in levels and not names_unlabelled(f.name)]:
        raise InputError(
            f"{top} has the split folder {next(iter(levels)).name!r}, but also images in {strays[0]!r}, "
            "which is not a split. Move that folder away, or put its images in class folders below train, "
            "val or test."
        )
    inner = [subfolders(chain[-1]) for chain in levels.values()]
    classes = {folded(folder.name) for found in inner if len(found) > 1 for folder in found}
    entries = []
    for folder, chain in levels.items():
        split = named[folder.name]
        # A split may hold just one class, which is then no wrapper.
        level = next((link.parent for link in chain[1:] if folded(link.name) in classes), chain[-1])
        if subfolders(level) or (split != "test" and split not in tabled):
            entries += _list_split(level, split, root)
    if not entries:
        raise _no_classes(root)
    return entries


def _list_split(folder: Path, split: str | None, root: Path) -> list[Entry]:
    if loose := list(loose_files(folder)):
        raise InputError(
            f"{len(loose)} images lie directly in {folder}, such as {loose[0].name!r}, and so have no class. "
            "The layout is FOLDER/CLASS/image.jpg. If a table has their labels, give that table instead. "
            "If they have none, name the classes with --classes."
        )
    classes = subfolders(folder)
    require_class_level(folder, classes)
    labels = {
        child: single_label(child.name.split(";"), f"The folder {child}") or child.name for child in classes
    }
    labels |= {child: "" for child in classes if letters(child.name) in ("unlabelled", "unlabeled")}
    entries = [
        Entry(file, file.relative_to(root).as_posix(), label, split)
        for child, label in labels.items()
        for file in media_files(child, [root, folder])
    ]
    if not entries:
        raise _no_classes(root)
    return entries


def _no_classes(root: Path) -> InputError:
    return InputError(f"{root} holds no class folders with images. The layout is FOLDER/CLASS/image.jpg.")


def _disagreement(entries: list[Entry], listed: list[Entry]) -> tuple[Entry, Entry] | None:
    """A file as its folder and a table label it, unless the table's labels only rename the folders."""
    in_table = {entry.file: entry for entry in listed}
    pairs = [(entry, in_table[entry.file]) for entry in entries if entry.file in in_table]
    kinds = {(folded(ours.label), folded(theirs.label)): (ours, theirs) for ours, theirs in pairs}
    if len(kinds) == len({ours for ours, _ in kinds}) == len({theirs for _, theirs in kinds}):
        return None
    return next(pair for (ours, theirs), pair in kinds.items() if ours != theirs)
