"""Checking that a model's description belongs to its arrays."""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

from scenejax.errors import InputError
from scenejax.model.fitted import Model
from scenejax.runtime.atomic import write_json
from scenejax.runtime.cache import cached_folder
from scenejax.stages.head import Head

_SEAL = "described.json"
# What decides a model's answers, as a message names it.
_SEALED = {
    "classes": "classes",
    "preparation": "settings for preparing images",
    "pipeline": "stages or their settings",
    "task": "kinds of answer",
    "arrays": "arrays",
}


def seal(arrays: Path, description: dict[str, Any]) -> None:
    """Keeps a copy of what decides the answers in the arrays' own folder."""
    write_json(arrays / _SEAL, {key: description[key] for key in _SEALED})


def check_seal(arrays: Path, description: dict[str, Any]) -> None:
    sealed = json.loads((arrays / _SEAL).read_bytes())
    for key, name in _SEALED.items():
        if description.get(key) != sealed[key]:
            saved = f", which were {sealed[key]}" if key in ("classes", "preparation") else ""
            raise _mismatch(arrays.parent, f"its {name} differ from the saved ones{saved}")


def check_shapes(folder: Path, model: Model, digest: str) -> None:
    """For format 1, which has no seal: the stages must accept their arrays, and score each class.

    Tracing a backbone takes a second, so the cache notes each model that has passed.
    """
    try:
        cached_folder("features", f"checked-{digest}", lambda _: _trace(folder, model))
    except OSError:
        _trace(folder, model)


def _trace(folder: Path, model: Model) -> None:
    classes = model.classes
    if not all(isinstance(name, str) for name in classes) or len(set(classes)) < len(classes):
        raise _mismatch(folder, "its classes are not distinct names")
    image = jax.ShapeDtypeStruct((1, *model.preparation.shape), np.float32)
    try:
        outputs = jax.eval_shape(model.pipeline.apply, model.state, image)
    except (jax.errors.JAXTypeError, NotImplementedError):
        return  # A user's own stage need not be traceable.
    except Exception as error:  # JAX and Flax raise many kinds for shapes that do not fit.
        raise _mismatch(folder, "its stages or its image size do not fit the saved weights") from error
    # Other last stages give features or images.
    if type(model.head) is not Head and outputs.shape[-1] != len(classes):
        raise _mismatch(folder, f"it names {len(classes)} classes, and the weights score {outputs.shape[-1]}")


def _mismatch(folder: Path, fault: str) -> InputError:
    return InputError(
        f"The model in {folder} is damaged. Its model.json does not belong to its arrays: {fault}. "
        "Undo any edit, copy the whole folder again, or fit the model again."
    )
