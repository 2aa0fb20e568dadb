"""Where things that can be made again are kept."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

from scenejax.runtime.atomic import remove_drafts, replacing_folder

_KINDS = ("images", "features", "keyframes", "sets", "restorers", "compiled")


def cache_folder(*parts: str) -> Path:
    """A folder under `SCENEJAX_CACHE`, or else under the user's cache folder. It is made if missing."""
    root = os.environ.get("SCENEJAX_CACHE") or platformdirs.user_cache_path("scenejax")
    folder = Path(root, *parts).expanduser().absolute()
    folder.mkdir(parents=True, exist_ok=True)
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
    """The bytes in each of the cache's folders."""
    folders = {kind: cache_folder() / kind for kind in _KINDS}
    return {kind: sum(f.lstat().st_size for f in folder.rglob("*")) for kind, folder in folders.items()}


def clear_cache() -> None:
    """Deletes the cache's own folders, and nothing else that lies beside them."""
    for kind in _KINDS:
        shutil.rmtree(cache_folder() / kind, ignore_errors=True)


def cached_folder(kind: str, name: str, build: Callable[[Path], object]) -> Path:
    """A cache entry, which `build` fills if it is missing. One process builds while the others wait."""
    folder = cache_folder(kind) / name
    with FileLock(folder.with_name(f"{name}.lock")):
        if not folder.is_dir():
            remove_drafts(folder)
            with replacing_folder(folder) as draft:
                build(draft)
    return folder


def enable_compilation_cache() -> None:
    """Keeps compiled programs on disk, so that later runs start sooner.

    This changes JAX's global settings, so only entry points call it. A folder that the user chose is kept.
    """
    import jax  # The command's `cache` and `--help` do without it.

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("compiled")))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
