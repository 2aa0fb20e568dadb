"""Which images the page offers: those of the user's folder or table, and the keyframes of its videos."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from scenejax.apps.files import as_seen_from
from scenejax.data.labels.folders import OUTPUT_MARK, Entry, image_files, media_files, subfolders
from scenejax.data.labels.sidecars import find_label_tables
from scenejax.data.pile import list_for_classes
from scenejax.data.sets.named import list_source
from scenejax.data.video import LONGEST_INTERVAL, write_keyframes
from scenejax.errors import InputError, printable
from scenejax.runtime.atomic import replacing_folder
from scenejax.runtime.cache import fingerprint

MOST_IMAGES = 200_000


def list_images(source: str, table: Path, classes: Collection[str] | None) -> list[Entry]:
    """Every image and video, with the label that `fit` would read for it, if any."""
    root = Path(os.path.abspath(os.path.expanduser(source)))  # noqa: PTH100, PTH111
    if root == table and root.is_file():
        return []
    if not root.is_dir():
        return _within_limit(list_source(source), source)
    own = keyframe_folder(table)
    files = [file for file in media_files(root) if not (own.exists() and file.is_relative_to(own))]
    if not _within_limit(files, source):
        raise InputError(f"{source} holds no images or videos.")
    # A file whose name is not text cannot be written into a table.
    entries = {file: Entry(file, "", "") for file in files if printable(str(file)) == str(file)}
    # The folders of sorted copies are a model's guesses, and not labels.
    may_have_labels = subfolders(root) or find_label_tables(root).keys() - {table}
    if may_have_labels and not (root / OUTPUT_MARK).exists():
        with suppress(InputError):  # However a pile is filed, it can be labelled.
            entries |= {e.file: e for e in list_for_classes(root, classes) if e.file in entries}
    return list(entries.values())


def _within_limit(items: list, source: str) -> list:
    if len(items) > MOST_IMAGES:
        raise InputError(f"{source} has {len(items)} files; the page takes {MOST_IMAGES}. Label a part.")
    return items


def keyframe_folder(table: Path) -> Path:
    return table.with_name(f"{table.stem}-keyframes")


def keyframe_entries(video: Entry, table: Path) -> list[Entry]:
    """Saves a video's keyframes beside the table, unless they are there. They form one group."""
    name = as_seen_from(table.parent, video.file)
    content = fingerprint([name, video.file.stat().st_size])[:8]
    if not (folder := keyframe_folder(table) / f"{video.file.stem}-{content}").is_dir():
        with replacing_folder(folder) as draft:
            write_keyframes(video.file, draft, LONGEST_INTERVAL)
    return [video._replace(file=file, group=video.group or name) for file in image_files(folder)]
