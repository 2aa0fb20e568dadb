"""Loading a trunk's pretrained weights, and running it in pieces that suit the device."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree
from safetensors import SafetensorError, safe_open

from scenejax.errors import InputError
from scenejax.methods.pretrained.trunks.catalog import TRUNKS
from scenejax.methods.pretrained.trunks.conversion import convert, in_half_precision, weight_shapes
from scenejax.methods.pretrained.trunks.siglip import Reader
from scenejax.runtime.hub import weight_file
from scenejax.runtime.population import on_accelerator

# Raise this when a change to a trunk alters its outputs, so that cached features are made again.
TRUNK_VERSION = 1


def find_weights(name: str, local: str | os.PathLike | None) -> Path:
    return weight_file(name, TRUNKS[name].repository, TRUNKS[name].revision, local)


def load_weights(name: str, local: str | os.PathLike | None, size: int, precision: str) -> dict[str, PyTree]:
    """The weights of each block, and the file's digest."""
    path = find_weights(name, local)
    return _load(name, path, path.stat().st_mtime_ns, size, precision)


@contextmanager
def tensor_reader(name: str, path: Path) -> Iterator[Reader]:
    """Reads float32 tensors by name. A `ValueError` inside it counts as a fault of the file."""
    try:
        with safe_open(path, "numpy") as file:
            names = set(file.keys())
            yield lambda key: file.get_tensor(key).astype(np.float32) if key in names else None
    except (SafetensorError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or does not hold {name}: {error}. Delete {path.resolve()} to download it "
            f"again, or give the safetensors file of {TRUNKS[name].repository}."
        ) from error


@lru_cache(4)
def _load(name: str, path: Path, modified: int, size: int, precision: str) -> dict[str, PyTree]:
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256")
    with tensor_reader(name, path) as read:
        # The hub's cache names each file after its digest.
        if len(stored := path.resolve().name) == 64 and "." not in stored and stored != digest.hexdigest():
            raise ValueError("its content has changed")
        blocks = convert(weight_shapes(TRUNKS[name], size), TRUNKS[name].renamed(read))
    return {
        "blocks": blocks if precision == "float32" else in_half_precision(blocks),
        "digest": np.frombuffer(digest.digest(), np.uint8),
    }


def trunk_batch_size() -> int:
    """Images in one call. On a CPU, small calls side by side keep the maps in cache."""
    return 32 if on_accelerator() else 4


def in_precision(precision: str, function: Callable[[], Array]) -> Array:
    """Accelerators round float32 products unless told not to."""
    with jax.default_matmul_precision("highest" if precision == "float32" else "default"):
        return jnp.asarray(function())
