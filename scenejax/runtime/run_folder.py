"""Taking a run folder: one process at a time, and never over someone else's files or settings."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from scenejax.errors import InputError
from scenejax.runtime.atomic import recover, write_json
from scenejax.runtime.changes import data_changes, setting_changes
from scenejax.runtime.disk import is_disk_full
from scenejax.runtime.hosts import from_first

JOURNAL = "journal.json"
# Of a folder's records. Those of release 0.2.0 state none, and count as format 1.
FORMAT_VERSION = 2
_MARK = ".scenejax-run"
_WORK = (JOURNAL, "results.json", "model", "baseline", "restorers", "search", "checkpoints")
_WRITTEN = (*_WORK, "search.json", "config.json", "split.json", "images.json", "report.html")
_FORMAT_1_DEFAULT_MINUTES = (18, 1.9)
_CHANGES_SHOWN = 5


@contextmanager
def claim(
    folder: str | os.PathLike,
    record: str,
    settings: dict[str, Any],
    image_changes: Sequence[str] = (),
    options: Sequence[str] = (),
) -> Iterator[Path]:
    """Locks a run folder, and keeps `settings` in its file `record`. A run that has begun must match them.

    If only digests differ, the refusal quotes `image_changes`. A record that lacks one of the `options`,
    such as "data.size", had it unset. Of several hosts, only the first touches the folder.
    """
    path = Path(folder).expanduser().resolve()
    with ExitStack() as stack:
        from_first(lambda: stack.enter_context(_locked(path, record, settings, image_changes, options)))
        yield path


@contextmanager
def _locked(
    path: Path, record: str, settings: dict[str, Any], image_changes: Sequence[str], options: Sequence[str]
) -> Iterator[None]:
    if not is_run_folder(path) and (taken := [name for name in _WRITTEN if (path / name).exists()]):
        raise InputError(f"{path} is not a run folder, but holds {taken[0]!r}. Choose another folder.")
    try:
        path.mkdir(parents=True, exist_ok=True)
        (path / _MARK).touch()
    except OSError as error:
        if is_disk_full(error):
            raise
        raise InputError(f"Cannot write the run folder {path}: {error.strerror}.") from error
    lock = FileLock(path / ".lock", timeout=0, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is using {path}. Wait for it, or choose another folder.") from None
    try:
        for name in _WRITTEN:
            recover(path / name)
        settings, is_inner_claim = json.loads(json.dumps(settings)), lock.lock_counter > 1
        if (before := begun_with(path, record)) is not None:
            _require_same(path, _migrated(before, settings, options), settings, image_changes)
        elif _has_work(path) and not is_inner_claim:
            raise InputError(f"{path} holds another kind of run. Choose another folder, or delete this one.")
        else:
            write_json(path / record, {"format": FORMAT_VERSION, **settings})
        yield
    finally:
        lock.release()


def is_run_folder(path: Path) -> bool:
    return (path / _MARK).exists()


def begun_with(path: Path, record: str) -> dict[str, Any] | None:
    """The record of the run in this folder, with its "format", or `None` if no work has been kept yet."""
    if not (is_run_folder(path) and (path / record).exists() and _has_work(path)):
        return None
    before = {"format": 1} | read_json(path / record)
    if before["format"] > FORMAT_VERSION:
        raise InputError(f"The run in {path} is from a newer scenejax. Upgrade scenejax.")
    return before


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged. Delete its run folder to start again.") from error


def _has_work(path: Path) -> bool:
    return any((path / name).exists() for name in _WORK)


def _migrated(before: dict[str, Any], now: dict[str, Any], options: Sequence[str]) -> dict[str, Any]:
    """An earlier release's record, as this release would have written it for the same command."""
    if before["format"] == 1:  # Its heads had another name for one setting, in JSON and in a space's repr.
        before = json.loads(re.sub(r'\bsharpness(?=":|=)', "inverse_temperature", json.dumps(before)))
    for *owners, name in (option.split(".") for option in options):
        reduce(lambda settings, owner: settings.get(owner, {}), owners, before).setdefault(name, None)
    # Format 1 stored a search's default time budget as a number, where there is now none.
    # A study keeps the budget in its method, and a search at the top.
    old, new = (side.get("method", {}) if "study" in side else side for side in (before, now))
    in_format_1 = before["format"] == 1 and isinstance(old, dict) and isinstance(new, dict)
    if in_format_1 and old.get("minutes") in _FORMAT_1_DEFAULT_MINUTES and new.get("minutes") is None:
        old["minutes"] = None
    return before


def _require_same(path: Path, before: Any, now: Any, image_changes: Sequence[str]) -> None:
    if before.get("study") != now.get("study"):
        held, changes = "another kind of run", []
    elif changes := setting_changes(before, now):
        held = "a run with other settings"
    elif changes := data_changes(before, now):
        held, changes = "a run on other data", list(image_changes) or changes
    else:
        return
    more = [f"and {len(changes) - _CHANGES_SHOWN} more"] * (len(changes) > _CHANGES_SHOWN)
    named = f": {'; '.join([*changes[:_CHANGES_SHOWN], *more])}" if changes else ""
    raise InputError(f"{path} holds {held}{named}. Choose another folder, or delete this one.")
