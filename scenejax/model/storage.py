"""A model on disk: `model.json`, and arrays in an Orbax checkpoint. Nothing is pickled."""

import hashlib
import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path

from scenejax.data.images.decoding import Preparation
from scenejax.data.task import TASKS
from scenejax.errors import InputError
from scenejax.methods import register_all
from scenejax.model import format1
from scenejax.model.consistency import check_seal, check_shapes, seal
from scenejax.model.fitted import Model, plain_info
from scenejax.runtime.array_store import read_arrays, write_arrays
from scenejax.runtime.atomic import recover, replacing_folder, write_json
from scenejax.runtime.hosts import is_first_host
from scenejax.stages.registry import from_json, to_json
from scenejax.stages.trained import Diverged, is_finite

FORMAT_VERSION = 2
_DESCRIPTION = "model.json"


def save(model: Model, folder: str | os.PathLike, *, overwrite: bool = False) -> None:
    """Writes a model folder. `overwrite` allows replacing a model; nothing else is ever replaced.

    Under `jax.distributed`, only the first process writes.

    >>> sj.save(model, folder / "model")
    >>> sj.load(folder / "model").predict(images) == model.predict(images)
    True
    """
    if not is_first_host():
        return
    folder = Path(folder).expanduser().resolve()
    recover(folder)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        if not _holds_only_a_model(folder):
            raise InputError(f"{folder} holds something other than a model. Choose another folder.")
        if not overwrite:
            raise InputError(f"{folder} already holds a model. Pass overwrite=True to replace it.")
    if not is_finite(model.state):
        raise Diverged("The model holds numbers that are not finite, and was not saved.")
    description = {
        "format": FORMAT_VERSION,
        "classes": model.classes,
        "preparation": asdict(model.preparation),
        "pipeline": to_json(model.pipeline),
        "task": model.task.name,
        "info": plain_info(model.info),
    }
    with replacing_folder(folder) as draft:
        description["arrays"] = write_arrays(
            draft / "arrays", {"state": model.state, "familiarity": model.familiarity}
        )
        write_json(draft / _DESCRIPTION, description)
        seal(draft / "arrays", description)
        if folder.is_dir():  # Hidden files, such as a .git folder, are not ours to delete.
            ours = {str(folder): (_DESCRIPTION, "arrays")}
            shutil.copytree(folder, draft, True, lambda at, _: ours.get(str(at), ()), dirs_exist_ok=True)


def _holds_only_a_model(folder: Path) -> bool:
    """Other libraries write a model.json too."""
    return (
        (folder / _DESCRIPTION).is_file()
        and {path.name for path in folder.glob("[!.]*")} <= {_DESCRIPTION, "arrays"}
        and ((folder / "arrays").is_dir() or b'"pipeline"' in (folder / _DESCRIPTION).read_bytes())
    )


def _model_folder(folder: str | os.PathLike) -> Path:
    folder = Path(folder).expanduser().resolve()
    for place in (folder, folder / "model"):
        recover(place)
    if (folder / "model" / _DESCRIPTION).is_file():
        folder /= "model"
    if not (folder / _DESCRIPTION).is_file():
        raise InputError(f"{folder} holds no model: it has no {_DESCRIPTION}.")
    return folder


def model_digest(folder: str | os.PathLike) -> str:
    """Changes when the model does: its description holds each array's checksum."""
    return hashlib.sha256((_model_folder(folder) / _DESCRIPTION).read_bytes()).hexdigest()[:24]


def load(folder: str | os.PathLike) -> Model:
    """Reads a model folder, or the model of a run folder."""
    folder = _model_folder(folder)
    register_all()
    try:
        description = json.loads((folder / _DESCRIPTION).read_bytes())
        if description["format"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has model format {description['format']}, and this scenejax reads up to "
                f"{FORMAT_VERSION}. Upgrade scenejax."
            )
        if is_old := description["format"] == 1:
            description = format1.upgraded_description(description)
        pipeline, arrays = from_json(description["pipeline"]), folder / "arrays"
        if not is_old:
            check_seal(arrays, description)
        stored = read_arrays(arrays, description["arrays"])
        model = Model(
            pipeline,
            format1.upgraded_state(stored["state"]) if is_old else stored["state"],
            tuple(description["classes"]),
            Preparation(**description["preparation"]),
            description["info"],
            stored["familiarity"],
            TASKS[description["task"]],
        )
        if is_old:
            check_shapes(folder, model, model_digest(folder))
        return model
    except InputError:
        raise
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"The model in {folder} is damaged. Copy it again, or fit it again.") from error
