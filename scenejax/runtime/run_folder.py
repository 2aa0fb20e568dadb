"""Taking a run folder: one process at a time, and never over someone else's files or settings."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from scenejax.errors import InputError
from scenejax.runtime.atomic import write_json
from scenejax.runtime.hosts import from_first

JOURNAL = "journal.json"
_MARK = ".scenejax-run"
_WORK = (JOURNAL, "results.json", "model", "baseline", "restorers", "search")
_WRITTEN = (*_WORK, "search.json", "config.json", "split.json", "report.html", "checkpoints")


@contextmanager
def claim(folder: str | os.PathLike, record: str, settings: dict[str, Any]) -> Iterator[Path]:
    """Locks a run folder, and keeps `settings` in its file `record`. A run that has begun must match them.

    Of several hosts, only the first touches the folder.
    """
    path = Path(folder).expanduser().resolve()
    with ExitStack() as stack:
        from_first(lambda: stack.enter_context(_locked(path, record, settings)))
        yield path


@contextmanager
def _locked(path: Path, record: str, settings: dict[str, Any]) -> Iterator[None]:
    if not is_run_folder(path) and (taken := [name for name in _WRITTEN if (path / name).exists()]):
        raise InputError(f"{path} is not a run folder, but holds {taken[0]!r}. Choose another folder.")
    try:
        path.mkdir(parents=True, exist_ok=True)
        (path / _MARK).touch()
    except OSError as error:
        raise InputError(f"Cannot write the run folder {path}: {error.strerror}.") from error
    lock = FileLock(path / ".lock", timeout=0, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is using {path}. Wait for it, or choose another folder.") from None
    try:
        settings = json.loads(json.dumps(settings))
        begun = (path / record).exists() and any((path / name).exists() for name in _WORK)
        if begun and (changes := list(_changes(read_json(path / record), settings))):
            raise InputError(
                f"{path} holds a run with other settings or data ({'; '.join(changes[:5])}). "
                "Choose another folder, or delete this one."
            )
        write_json(path / record, settings)
        yield
    finally:
        lock.release()


def is_run_folder(path: Path) -> bool:
    return (path / _MARK).exists()


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged. Delete its run folder to start again.") from error


def _changes(before: Any, now: Any, name: str = "") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        # Settings that only one side knows come from another release, which must still resume.
        shared = [key for key in before if key in now]
        for key in shared:
            yield from _changes(before[key], now[key], f"{name}.{key}" if name else key)
    elif before != now:
        yield f"{name} was {before!r} and is now {now!r}"
