"""The page's list of classes. A hidden file beside the table keeps those that have no label yet."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from scenejax.apps.files import text_cell
from scenejax.data.labels.class_list import class_key
from scenejax.data.labels.tables import row_labels
from scenejax.data.sources import MOST_CLASSES
from scenejax.errors import InputError, printable
from scenejax.runtime.atomic import write_json

# Each name with its description, in the order of their keys on the keyboard.
Classes = dict[str, str]

_LONGEST_NAME = 100


def with_names(classes: Mapping[str, str], names: Iterable[str]) -> Classes:
    """The classes, and then each name that is not another spelling of one."""
    found = {class_key(name): name for name in classes}
    for name in names:
        found.setdefault(class_key(name), name)
    if len(found) > MOST_CLASSES:
        raise InputError(f"That makes {len(found)} classes; the most is {MOST_CLASSES}.")
    return {name: classes.get(name, "") for name in found.values()}


def spelled(name: str, classes: Iterable[str]) -> str:
    """The class that `name` is a spelling of, or else `name` itself."""
    return next((known for known in classes if class_key(known) == class_key(name)), name)


def require_readable(classes: Iterable[str], table: Path) -> None:
    """Refuses names that a label table would not give back as they are."""
    for name in (names := list(classes)):
        if not name or len(name) > _LONGEST_NAME or printable(name) != name:
            raise InputError(f"A class needs a name of 1 to {_LONGEST_NAME} characters, on one line.")
    try:
        read = row_labels([(0, {"label": text_cell(name)}) for name in ["", *names]], table)[1:]
    except InputError as error:
        raise InputError(
            "A class name cannot have a semicolon, nor join other classes with a comma: a table would take "
            "that for several labels."
        ) from error
    if changed := [
        name for name, back in zip(names, read, strict=True) if class_key(back) != class_key(name)
    ]:
        raise InputError(f"A table cannot hold the class name {changed[0]!r}. Choose another.")


def read_classes(table: Path) -> tuple[Classes, str | None]:
    """The classes, and what the images are. They are forgotten once the table is deleted."""
    try:
        stored = json.loads(_path(table).read_bytes()) if table.exists() else {}
        return dict(stored.get("classes", {})), stored.get("about")
    except FileNotFoundError:
        return {}, None
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{_path(table)} is damaged. Delete it; the labels are in {table.name}.") from error


def write_classes(table: Path, classes: Classes, about: str | None) -> None:
    write_json(_path(table), {"classes": classes, "about": about})


def _path(table: Path) -> Path:
    return table.with_name(f".{table.name}.classes")
