"""A pytree of arrays on disk: an Orbax checkpoint, and a layout that JSON can hold. Nothing is pickled."""

import errno
import logging
import os
import tempfile
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from scenejax.errors import InputError
from scenejax.runtime.disk import FULL_DISK_CODES, reserve

# Orbax numbers its operations with one counter for the process, so two at once miss each other's signals.
_ONE_AT_A_TIME = threading.Lock()
_METADATA_BYTES = 2**17


def write_arrays(folder: Path, tree: PyTree) -> Any:
    """Writes into a folder that does not exist yet, and returns the layout that `read_arrays` needs."""
    import orbax.checkpoint as ocp  # Slow to import.

    arrays: dict[str, np.ndarray] = {}
    layout = _describe(tree, arrays)
    if arrays:
        # TensorStore's threads go on writing after one has failed, so it is best that none does.
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder.parent) as trial:
            reserve(trial, sum(array.nbytes for array in arrays.values()) + _METADATA_BYTES, folder.parent)
        try:
            with _checkpointer(ocp.StandardCheckpointHandler) as checkpointer:
                checkpointer.save(folder, arrays)
        except Exception as error:  # TensorStore reports a full disk as ValueError.
            code = next((code for code in FULL_DISK_CODES if os.strerror(code) in str(error)), errno.EIO)
            raise OSError(code, f"Cannot write arrays: {os.strerror(code)}", str(folder)) from error
        # Orbax notes the folder's full path there, which a shared model should not give away.
        (folder / "commit_success.txt").write_text("")
    return layout


def read_arrays(folder: Path, layout: Any) -> PyTree:
    """Undoes `write_arrays`, as NumPy arrays. Any damage raises `ValueError`."""
    import orbax.checkpoint as ocp

    try:
        with _checkpointer(ocp.PyTreeCheckpointHandler) as checkpointer:
            return _rebuild(layout, checkpointer.restore(folder) if jax.tree.leaves(layout) else {})
    except Exception as error:  # Orbax and TensorStore raise plain Exception for some damage.
        raise ValueError(f"{folder} is damaged") from error


@contextmanager
def _checkpointer(handler: type) -> Iterator[Any]:
    """For this process alone. Under `jax.distributed`, Orbax would wait for all the others to call it too."""
    import orbax.checkpoint as ocp

    alone = ocp.options.MultiprocessingOptions(jax.process_index(), {jax.process_index()})
    with _ONE_AT_A_TIME:
        logging.getLogger("absl").addFilter(_is_not_from_orbax)
        try:
            with ocp.Checkpointer(
                handler(multiprocessing_options=alone), multiprocessing_options=alone
            ) as made:
                yield made
        finally:
            logging.getLogger("absl").removeFilter(_is_not_from_orbax)


def _is_not_from_orbax(record: logging.LogRecord) -> bool:
    """Each of Orbax's threads logs a traceback of the error that is then raised to us."""
    return "orbax" not in record.pathname


def _facts(array: np.ndarray) -> dict[str, Any]:
    return {"shape": list(array.shape), "dtype": array.dtype.name, "crc32": zlib.crc32(array.tobytes())}


def _describe(state: PyTree, arrays: dict[str, np.ndarray]) -> Any:
    """The structure of a state, as JSON. Its leaves move into `arrays`."""
    if type(state) is dict and all(isinstance(name, str) for name in state):
        return {"dict": {name: _describe(item, arrays) for name, item in state.items()}}
    if type(state) in (list, tuple):
        return {type(state).__name__: [_describe(item, arrays) for item in state]}
    if state is None:
        return None
    if not isinstance(state, np.ndarray | np.generic | jax.Array | int | float):
        raise InputError(
            f"Cannot save a {type(state).__name__} in a state. Use dicts, lists, tuples and arrays."
        )
    name = f"a{len(arrays)}"
    arrays[name] = np.asarray(state)
    return {"array": name, **_facts(arrays[name])}


def _rebuild(node: Any, arrays: dict[str, np.ndarray]) -> PyTree:
    match node:
        case None:
            return None
        case {"dict": items}:
            return {name: _rebuild(item, arrays) for name, item in items.items()}
        case {"list": items}:
            return [_rebuild(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(_rebuild(item, arrays) for item in items)
    array = np.asarray(arrays[node["array"]])
    if node != {"array": node["array"], **_facts(array)}:
        raise ValueError(f"array {node['array']} differs from its description")
    return array
