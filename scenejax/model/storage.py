"""A model on disk: `model.json`, and arrays in an Orbax checkpoint. Nothing is pickled."""

import json
import os
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from scenejax.data.decoding import Preparation
from scenejax.errors import InputError
from scenejax.model.fitted import Model
from scenejax.runtime.atomic import replacing_folder, write_json
from scenejax.stages.registry import from_json, to_json

FORMAT_VERSION = 1
_DESCRIPTION = "model.json"


def save(model: Model, folder: str | os.PathLike, *, overwrite: bool = False) -> None:
    """Writes a model folder. `overwrite` allows replacing a model; nothing else is ever replaced."""
    import orbax.checkpoint as ocp  # Slow to import.

    folder = Path(folder).expanduser().resolve()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        if not (folder / _DESCRIPTION).is_file() or {p.name for p in folder.glob("[!.]*")} - {
            _DESCRIPTION,
            "arrays",
        }:
            raise InputError(f"{folder} holds something other than a model. Choose another folder.")
        if not overwrite:
            raise InputError(f"{folder} already holds a model. Pass overwrite=True to replace it.")
    arrays: dict[str, np.ndarray] = {}
    description = {
        "format": FORMAT_VERSION,
        "classes": model.classes,
        "preparation": asdict(model.preparation),
        "pipeline": to_json(model.pipeline),
        "info": jax.tree.map(lambda value: value.tolist() if hasattr(value, "tolist") else value, model.info),
        "state": _describe(model.state, arrays),
    }
    with replacing_folder(folder) as draft:
        if arrays:
            with ocp.StandardCheckpointer() as checkpointer:
                checkpointer.save(draft / "arrays", arrays)
        write_json(draft / _DESCRIPTION, description)


def load(folder: str | os.PathLike) -> Model:
    """Reads a model folder, or the model of a run folder."""
    import orbax.checkpoint as ocp

    folder = Path(folder).expanduser().resolve()
    if (folder / "model" / _DESCRIPTION).is_file():
        folder /= "model"
    if not (folder / _DESCRIPTION).is_file():
        raise InputError(f"{folder} holds no model: it has no {_DESCRIPTION}.")
    try:
        description = json.loads((folder / _DESCRIPTION).read_bytes())
        if description["format"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has model format {description['format']}, and this scenejax reads up to "
                f"{FORMAT_VERSION}. Upgrade scenejax."
            )
        pipeline, arrays = from_json(description["pipeline"]), {}
        if (folder / "arrays").is_dir():
            with ocp.PyTreeCheckpointer() as checkpointer:
                arrays = checkpointer.restore(folder / "arrays")
        state, preparation = _rebuild(description["state"], arrays), Preparation(**description["preparation"])
        return Model(pipeline, state, tuple(description["classes"]), preparation, description["info"])
    except InputError:
        raise
    except Exception as error:  # Orbax and TensorStore raise plain Exception for some damage.
        raise InputError(f"The model in {folder} is damaged. Copy it again, or fit it again.") from error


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
