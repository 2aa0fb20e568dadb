"""What the user can do on the page. Each action is on disk when it returns, and can be undone."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from scenejax.apps.label.classes import (
    Classes,
    read_classes,
    require_readable,
    spelled,
    with_names,
    write_classes,
)
from scenejax.apps.label.listing import list_images
from scenejax.apps.label.table import NO_CLASS, RANDOM_CHECK, SKIPPED, LabelTable, Mark
from scenejax.data.labels.class_list import ClassesLike, class_key, parse_classes
from scenejax.data.labels.folders import Entry, is_video
from scenejax.errors import InputError


class Snapshot(NamedTuple):
    """The session at one moment. An image's number is its place in `files`, and never changes."""

    version: tuple[int, int]
    files: Sequence[Path]
    marks: Sequence[Mark]
    classes: Classes


class _Action(NamedTuple):
    changes: dict[Path, tuple[Mark, Mark]]
    classes_before: Classes
    classes_after: Classes


class Session:
    """The labels and classes of one table. Any thread may call it."""

    def __init__(
        self, source: str, out: Path, classes: ClassesLike | None = None, about: str | None = None
    ) -> None:
        path = Path(os.path.abspath(out.expanduser()))  # noqa: PTH100
        given = {} if classes is None else parse_classes(classes)
        self.table, (stored, stored_about) = LabelTable(path), read_classes(path)
        self.about, self.source = about or stored_about, source
        self._lock, self._class_version = threading.RLock(), 0
        self._actions: list[_Action] = []
        self._renamed: dict[str, str] = {}
        self._snapshot: Snapshot | None = None
        described = {spelled(name, stored): text for name, text in given.items() if text}
        self._classes = with_names(stored, given) | described
        require_readable(self._classes, path)

        listed = list_images(source, path, given or None)
        self.videos = _unlabelled_videos(listed, self.table)
        self._files: list[Path] = []
        self.add([entry for entry in listed if entry.label or not is_video(entry.file)])
        if not self._files and not self.videos:
            raise InputError(f"{source} has no images to label.")
        write_classes(path, self._classes, self.about)

    def add(self, entries: Sequence[Entry]) -> None:
        """Offers these images too."""
        with self._lock:
            self.table.add(entries)
            known = set(self._files)
            listed = [entry.file for entry in entries] if known else self.table.marks
            self._files = self._files + [f for f in listed if f not in known and not is_video(f)]
            self._class_version += 1

    def refresh(self) -> None:
        """Takes in edits that were made in a spreadsheet."""
        with self._lock:
            self.table.refresh()

    @property
    def files(self) -> Sequence[Path]:
        return self._files

    def snapshot(self) -> Snapshot:
        with self._lock:
            version = self.table.version, self._class_version
            if self._snapshot is None or self._snapshot.version != version:
                distinct, nothing = set(self.table.marks.values()), Mark()
                classes = with_names(self._classes, sorted({mark.label for mark in distinct} - {""}))
                by_key = {class_key(name): name for name in classes} | {"": ""}
                tidy = {
                    mark: mark._replace(label=by_key[class_key(mark.label)]) for mark in {nothing, *distinct}
                }
                marks = [tidy[self.table.marks.get(file, nothing)] for file in self._files]
                self._snapshot = Snapshot(version, self._files, marks, classes)
            return self._snapshot

    def mark(self, images: Sequence[int], label: str = "", status: str = "") -> int:
        """Gives the images a label, a status, or neither. Returns the action's number, for `undo`.

        A label that is no class yet becomes one.
        """
        if status not in (("", RANDOM_CHECK) if label else ("", SKIPPED, NO_CLASS)):
            raise InputError(f"The status {status!r} does not go with the label {label!r}.")
        with self._lock:
            if not all(0 <= image < len(self._files) for image in images):
                raise InputError("There is no such image. Reload the page.")
            classes = self._current_classes()
            # Another tab may still know a class by its old name.
            label = label if label in classes else spelled(self._renamed.get(label, _tidy(label)), classes)
            files = [self._files[image] for image in images]
            marks = {file: self._marked(file, label, status) for file in files}
            return self._act(marks, with_names(classes, [label] if label else []))

    def _marked(self, file: Path, label: str, status: str) -> Mark:
        before = self.table.marks.get(file, Mark())
        if status == RANDOM_CHECK:
            # `fit` keeps a test image's whole group out of training, which could be all of a few videos.
            return Mark(label, status, before.split if file in self.table.groups else "test")
        if before.status != RANDOM_CHECK:
            return Mark(label, status, before.split)
        return before._replace(label=label) if label else Mark(status=status)

    def add_class(self, name: str) -> int:
        """A colon in `name` begins a description."""
        name, _, description = name.partition(":")
        with self._lock:
            classes = self._current_classes()
            name = spelled(_tidy(name), classes)
            return self._act(
                {}, with_names(classes | {name: _tidy(description) or classes.get(name, "")}, [])
            )

    def rename_class(self, name: str, to: str | None) -> int:
        """Merges the two if `to` is a class already. `None` removes the class, and clears its labels."""
        with self._lock:
            if name not in (classes := self._current_classes()):
                raise InputError(f"There is no class {name!r} any more.")
            others = {other: text for other, text in classes.items() if other != name}
            to = None if to is None else spelled(_tidy(to), others)
            if to is not None and to not in others:
                others = {to if other == name else other: text for other, text in classes.items()}
            labels = {mark.label for mark in self.table.marks.values()}
            spellings = {label for label in labels if class_key(label) == class_key(name)}
            files = [file for file, mark in self.table.marks.items() if mark.label in spellings]
            action = self._act({file: self._marked(file, to or "", "") for file in files}, others)
            if to:
                self._renamed = {old: to if new == name else new for old, new in self._renamed.items()}
                self._renamed[name] = to
            return action

    def undo(self, action: int) -> None:
        """Takes an action back, but not what has been changed again since."""
        with self._lock:
            if not 0 <= action < len(self._actions):
                raise InputError("There is nothing to undo.")
            (changes, before, after), now = self._actions[action], self._current_classes()
            marks = {file: old for file, (old, new) in changes.items() if self.table.marks.get(file) == new}
            kept = {name: text for name, text in before.items() if name in now or name not in after}
            self._act(marks, with_names(kept, [name for name in now if name not in after]))

    def _current_classes(self) -> Classes:
        self.table.refresh()
        return self.snapshot().classes

    def _act(self, marks: dict[Path, Mark], classes: Classes) -> int:
        before = self.snapshot().classes
        if classes.keys() - before.keys():
            require_readable(classes, self.table.path)
        changes = self.table.mark(marks)
        if list(classes.items()) != list(self._classes.items()):
            write_classes(self.table.path, classes, self.about)
            self._classes, self._class_version = classes, self._class_version + 1
        self._actions.append(_Action(changes, before, classes))
        return len(self._actions) - 1


def _tidy(text: str) -> str:
    return " ".join(text.split())


def _unlabelled_videos(listed: Sequence[Entry], table: LabelTable) -> list[Entry]:
    """A video that has a label keeps it as a whole. The others are labelled by their keyframes."""
    videos = {entry.file: entry for entry in listed if is_video(entry.file)}
    for file, (label, _, split) in table.marks.items():
        if is_video(file):
            videos[file] = Entry(file, "", label, split or None, table.groups.get(file))
    return [video for video in videos.values() if not video.label]
