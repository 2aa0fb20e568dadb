"""Applying a compiled function to any number of rows, with few distinct shapes."""

import ctypes
import math
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import jax
import numpy as np

from scenejax.runtime.cache import cache_folder
from scenejax.runtime.disk import reserve
from scenejax.runtime.population import on_accelerator
from scenejax.runtime.threads import in_parallel

_VALUES_PER_BATCH = 2**19
_ACCELERATOR_FACTOR = 32
_MOST_ROWS = 256
_MOST_BYTES_IN_MEMORY = 2**29


def batch_rows(row_shape: tuple[int, ...]) -> int:
    """How many rows of this shape go in a batch: a power of two."""
    values = _VALUES_PER_BATCH * (_ACCELERATOR_FACTOR if on_accelerator() else 1)
    fitting = max(values // max(math.prod(row_shape), 1), 1)
    return min(1 << (fitting.bit_length() - 1), _MOST_ROWS)


def on_device(arrays: Any) -> Any:
    """`jax.device_put`, skipped if all is there already: for a large network even that call is slow."""
    return (
        arrays
        if all(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(arrays))
        else jax.device_put(arrays)
    )


def release_free_memory() -> None:
    """glibc keeps what many threads have freed, which adds up to a gigabyte over a search."""
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        library.malloc_trim(0)


def padded_length(length: int) -> int:
    """At most a quarter more. Lengths that are close share one, and so share their compiled programs."""
    step = max(1 << max(length.bit_length() - 3, 0), 64)
    return -(-length // step) * step


def call_padded(function: Callable[[np.ndarray], Any], rows: np.ndarray, size: int) -> np.ndarray:
    """Calls `function` on exactly `size` rows, so that a short last batch compiles nothing new."""
    padding = [(0, size - len(rows))] + [(0, 0)] * (rows.ndim - 1)
    return np.asarray(function(np.pad(rows, padding) if len(rows) < size else rows))[: len(rows)]


def allocate(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An empty array. A large one lives in a file that vanishes with it."""
    if math.prod(shape) * dtype.itemsize <= _MOST_BYTES_IN_MEMORY:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile(dir=cache_folder("features")) as file:
        return map_file(file, shape, dtype)


def map_file(file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype) -> np.memmap:
    """An array in an empty file of the cache. Writing to it on a full disk would kill the process."""
    # A temporary file has a number in place of a name.
    folder = Path(file.name).parent if isinstance(file.name, str) else cache_folder("features")
    reserve(file, math.prod(shape) * dtype.itemsize, folder)
    return np.memmap(file, dtype, "w+", shape=shape)


def fill_in_batches(out: np.ndarray, read: Callable[[slice], np.ndarray], size: int) -> np.ndarray:
    """Sets `out[part] = read(part)` for each run of `size` rows, on all cores."""

    def fill(start: int) -> None:
        part = slice(start, start + size)
        out[part] = read(part)

    in_parallel(fill, range(0, len(out), size))
    return out
