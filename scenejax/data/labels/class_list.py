"""The classes that a user names, each with a description if they like."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from scenejax.data.labels.cells import TABLE_SUFFIXES, read_text
from scenejax.data.labels.spelling import folded, single_label
from scenejax.errors import InputError

ClassesLike = str | os.PathLike | Iterable[str] | Mapping[str, str]


def parse_classes(classes: ClassesLike) -> dict[str, str]:
    """Each name with its description, which may be empty.

    >>> parse_classes("forest, lot: a car park")
    {'forest': '', 'lot': 'a car park'}

    Args:
        classes: Text with commas or semicolons between the classes, a file with one on each line, a list,
            or a dictionary of descriptions. A colon begins a description.
    """
    if isinstance(classes, Mapping):
        pairs = [(str(name), str(description or "")) for name, description in classes.items()]
    else:
        items = _items(os.fspath(classes)) if isinstance(classes, str | os.PathLike) else map(str, classes)
        pairs = [item.replace("\t", ":").partition(":")[::2] for item in items if item.strip()]
    found: dict[str, tuple[str, str]] = {}
    for name, description in pairs:
        if not (name := single_label(name.strip().strip('"').split(";"), f"The class {name!r}")):
            raise InputError(f"The description {description.strip()!r} has no class name before its colon.")
        if class_key(name) in found:
            raise InputError(f"The class {name!r} is named twice. Keep one.")
        found[class_key(name)] = name, description.strip(' :"')
    if len(found) < 2:
        raise InputError(
            f"Got the classes {[name for name, _ in found.values()]}, but there must be at least two. Write "
            'them as "forest,river,car park", or give a text file with one on each line.'
        )
    return dict(found.values())


def _items(text: str) -> list[str]:
    # Unlike `Path.is_file`, this takes text that is too long to be a file's name.
    if os.path.isfile(path := os.path.expanduser(text)):  # noqa: PTH111, PTH113
        text = read_text(Path(path))
    elif text.lower().endswith(TABLE_SUFFIXES):
        raise InputError(f"There is no file {text!r} to read the classes from.")
    lines = text.strip().splitlines()
    return lines if len(lines) > 1 else re.split(";" if ";" in text else "[,，、]", text)


def class_key(name: str) -> str:
    """The same for `CarPark`, `car park` and `car_park`."""
    return re.sub(r"(?<=.)[\s_-]", "", folded(name))


def given_spellings(labels: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """Each label as the list of `names` spells it. A label that is not on the list is refused."""
    by_key = {class_key(name): name for name in names}
    if unknown := sorted(label for label in set(labels) if class_key(label) not in by_key):
        raise InputError(
            f"The label {unknown[0]!r} is not among the classes that you gave: {list(by_key.values())}. "
            "Correct the label, or add it to the classes."
        )
    return {label: by_key[class_key(label)] for label in labels}
