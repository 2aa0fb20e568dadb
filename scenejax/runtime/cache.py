"""Where things that can be made again are kept."""

import atexit
import hashlib
import json
import logging
import os
import re
import tempfile
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from scenejax.runtime.atomic import remove, replacing_folder, scratch_folder
from scenejax.runtime.cache_layout import COMPILED_ENDING, KINDS, MARK, is_own, own_entries, usual_root

_COMPILE_CACHE_FAULT = "Error (reading|writing) persistent compilation cache entry for '(.*?)': "


def cache_root() -> Path:
    """`SCENEJAX_CACHE`, or else the user's cache folder."""
    return Path(os.environ.get("SCENEJAX_CACHE") or usual_root()).expanduser().absolute()


def cache_folder(*parts: str) -> Path:
    """A folder of the cache to write in. If the cache cannot be written, it is a temporary one.

    The first part is one of the cache's kinds. A second one gets the mark that lets `clear_cache` delete it.
    """
    inner = Path(*parts[:1], *(part + MARK for part in parts[1:2]), *parts[2:])
    with suppress(OSError):
        (cache_root() / inner).mkdir(parents=True, exist_ok=True)
    if not ((folder := cache_root() / inner).is_dir() and os.access(folder, os.W_OK)):
        (folder := _stand_in(cache_root()) / inner).mkdir(parents=True, exist_ok=True)
    return folder


@cache
def _stand_in(root: Path) -> Path:
    logging.getLogger(__name__).warning(
        "The cache %s cannot be written, so nothing is kept for later runs. "
        "Set SCENEJAX_CACHE to use another folder.",
        root,
    )
    atexit.register((until_exit := ExitStack()).close)
    return until_exit.enter_context(scratch_folder(Path(tempfile.gettempdir(), "scenejax")))


def cache_entry(kind: str, name: str) -> Path:
    """The path of a file or folder in the cache: where it lies, or else where it may be written."""
    marked, unmarked = cache_root() / kind / (name + MARK), cache_root() / kind / name
    with suppress(OSError):
        if marked.exists():
            return marked
        if unmarked.exists() and is_own(unmarked):
            return unmarked
    return cache_folder(kind) / marked.name


def cached_folder(kind: str, name: str, build: Callable[[Path], object]) -> Path:
    """A cache entry, which `build` fills if it is missing. One process builds while the others wait."""
    if not (folder := cache_entry(kind, name)).is_dir():
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            if not folder.is_dir():
                with replacing_folder(folder) as draft:
                    build(draft)
    return folder


def fingerprint(value: Any) -> str:
    """A short digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def file_stamp(file: Path) -> tuple[str, int, int, int] | str:
    """What changes when a file does."""
    if not file.exists():
        return str(file)
    status = file.stat()
    return str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def cache_sizes() -> dict[str, int]:
    """The bytes in the cache's own entries of each kind."""

    def size(entry: Path) -> int:
        return sum(path.lstat().st_size for path in (entry, *entry.rglob("*")))

    return {kind: sum(map(size, own_entries(cache_root(), kind))) for kind in KINDS}


def clear_cache() -> None:
    """Deletes the cache's own entries, and nothing that lies among them."""
    for entry in [entry for kind in KINDS for entry in own_entries(cache_root(), kind)]:
        remove(entry)


def enable_compilation_cache() -> None:
    """Keeps compiled programs on disk, so that later runs start sooner.

    This changes JAX's global settings, so only entry points call it. A folder that the user chose is kept.
    A damaged entry is compiled again, and a folder that cannot be written is only read.
    """
    import jax  # The command's `cache` and `--help` do without it.

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_root() / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    warnings.filterwarnings("always", _COMPILE_CACHE_FAULT)
    if getattr(warnings.showwarning, "func", None) is not _heal_or_show:
        warnings.showwarning = partial(_heal_or_show, warnings.showwarning)


def _heal_or_show(show: Callable[..., None], message: Warning | str, *details: Any, **more: Any) -> None:
    """JAX warns of an entry that it cannot read or write, but never replaces it, so it is deleted here."""
    if not (fault := re.match(_COMPILE_CACHE_FAULT, str(message))):
        return show(message, *details, **more)
    import jax

    # The warning names only the program, so its entries for other shapes go too.
    with suppress(OSError):
        for entry in Path(jax.config.values["jax_compilation_cache_dir"]).iterdir():
            if re.fullmatch(re.escape(fault[2]) + COMPILED_ENDING, entry.name):
                entry.unlink(missing_ok=True)
