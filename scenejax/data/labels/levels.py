"""Telling whether the folders at one level are the classes, or something above them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from scenejax.data.labels.folders import loose_files, subfolders
from scenejax.data.labels.spelling import (
    folded,
    letters,
    names_packing,
    names_unlabelled,
    split_named,
    splits_among,
)
from scenejax.errors import InputError

_HELD_OUT = ("eval", "evaluation", "holdout", "heldout")


def descent(folder: Path, in_split: bool = False) -> list[Path]:
    """A folder, and each one below it that lies there alone and only wraps what it holds."""
    chain = [folder]
    while len(inner := subfolders(chain[-1])) == 1 and not any(loose_files(chain[-1])):
        name = inner[0].name
        if any(loose_files(inner[0])):
            repeats = split_named(name) or name == folder.name
            wraps = in_split and bool(repeats or names_packing(name) or names_unlabelled(name))
        else:
            wraps = in_split or not split_named(name)
        if not wraps or inner[0].resolve() in [link.resolve() for link in chain]:
            break
        chain.append(inner[0])
    return chain


def require_class_level(parent: Path, folders: Sequence[Path]) -> None:
    """Refuses folders that may be splits, parts or versions of a set, and not its classes."""
    if reason := _named_like_parts([folder.name for folder in folders]) or _classes_further_down(folders):
        raise InputError(
            f"Cannot tell which folders of {parent} are the classes: {reason}. Arrange the images as "
            "FOLDER/CLASS/image.jpg or FOLDER/train/CLASS/image.jpg, or list them in a table "
            f"{parent / 'labels.csv'} with the columns 'path' and 'label'."
        )


def _named_like_parts(names: list[str]) -> str | None:
    splits = splits_among(names)
    aside = [name for name in names if name in splits or names_unlabelled(name) or letters(name) in _HELD_OUT]
    # One "train" beside "bus" is a class, and so are "train track" and "test track" among many others.
    suspects = aside if 2 * len(aside) > len(names) else list(filter(split_named, names))
    if len({splits.get(name) for name in suspects}) > 1:
        return f"{suspects[0]!r} and {suspects[1]!r} are named like splits"
    if len(names) > 1 and all(name in splits or names_packing(name) for name in names):
        return f"{names[0]!r} and {names[1]!r} are named like parts of a set"
    return None


def _classes_further_down(folders: Sequence[Path]) -> str | None:
    inside = {folder: subfolders(folder) for folder in folders if not any(loose_files(folder))}
    for folder, below in inside.items():
        if names_packing(folder.name) and len(below) > 1:
            return f"{folder.name!r} is not named like a class, and holds folders such as {below[0].name!r}"
        splits = splits_among(sub.name for sub in below if len(subfolders(sub)) > 1)
        if len(set(splits.values())) > 1:
            return f"{folder.name!r} holds a whole set, with the split {next(iter(splits))!r}"
    holders = Counter(name for below in inside.values() for name in {folded(sub.name) for sub in below})
    shared = [name for name, count in holders.items() if count > 1]
    if len(shared) > 1 and 2 * len(shared) >= len(holders) and not _only_divide_a_class(shared):
        outer = [
            folder.name for folder, below in inside.items() if shared[0] in (folded(s.name) for s in below)
        ]
        return (
            f"{outer[0]!r} and {outer[1]!r} hold folders of the same names, such as {shared[0]!r} and "
            f"{shared[1]!r}, so either level could be meant"
        )
    return None


def _only_divide_a_class(names: list[str]) -> bool:
    """Whether names are dates, or like `clip1` and `clip2` or `train` and `test`, but not `0` and `1`."""
    stems = set(map(letters, names))
    if len(stems) == 1:
        return stems != {"class"} and (stems != {""} or "0" not in names)
    splits = splits_among(names)
    return all(name in splits or names_packing(name) for name in names)
