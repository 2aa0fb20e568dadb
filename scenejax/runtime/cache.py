"""Where things that can be made again are kept."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import platformdirs
from filelock import FileLock

from scenejax.runtime.atomic import replacing_folder


def cache_folder(*parts: str) -> Path:
    """A folder under `SCENEJAX_CACHE`, or else under the user's cache folder. It is made if missing."""
    root = os.environ.get("SCENEJAX_CACHE") or platformdirs.user_cache_path("scenejax")
    folder = Path(root, *parts).expanduser().absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def fingerprint(value: Any) -> str:
    """A short digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def cached_folder(kind: str, name: str, build: Callable[[Path], None]) -> Path:
    """A cache entry, which `build` fills if it is missing. One process builds while the others wait."""
    folder = cache_folder(kind) / name
    with FileLock(folder.with_name(f"{name}.lock")):
        if not folder.is_dir():
            with replacing_folder(folder) as draft:
                build(draft)
    return folder


def enable_compilation_cache() -> None:
    """Keeps compiled programs on disk, so that later runs start sooner.

    This changes JAX's global settings, so only entry points call it. A folder that the user chose is kept.
    """
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("compiled")))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
