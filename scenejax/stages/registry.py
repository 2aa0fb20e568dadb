"""Stages by name, and their settings as JSON. A saved model can name only registered stages."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast, dataclass_transform

import numpy as np

from scenejax.errors import InputError
from scenejax.stages.base import Stage

Class = TypeVar("Class", bound=type)

_CLASSES: dict[str, type[Stage]] = {}
_NAMES: dict[type, str] = {}


@dataclass_transform(frozen_default=True)
def register(name: str) -> Callable[[Class], Class]:
    """Makes a class with `fit` and `apply` a frozen dataclass and a `Stage`, saved under `name`.

    >>> @register("mean_brightness")
    ... class MeanBrightness(Stage):
    ...     def apply(self, state, x):
    ...         return x.mean((1, 2))
    >>> to_json(MeanBrightness())
    {'stage': 'mean_brightness', 'settings': {}}
    """

    def decorate(cls: Class) -> Class:
        # A notebook cell that runs again may redefine its own stage, but not another's.
        if (taken := _CLASSES.get(name)) and (taken.__module__, taken.__name__) != (
            cls.__module__,
            cls.__name__,
        ):
            raise InputError(f"The stage name {name!r} belongs to {taken.__module__}.{taken.__name__}.")
        made: Any = cls if "__dataclass_fields__" in vars(cls) else dataclasses.dataclass(frozen=True)(cls)
        if not made.__dataclass_params__.frozen:
            raise InputError(
                f"{cls.__name__} must be a frozen dataclass: its settings key compiled programs."
            )
        if not issubclass(made, Stage):
            made = type(cls.__name__, (made, Stage), {"__module__": cls.__module__, "__doc__": cls.__doc__})
        _CLASSES[name], _NAMES[made] = made, name
        return cast(Class, made)

    return decorate


def to_json(value: Any) -> Any:
    """A stage, or any of its settings, as what JSON can hold."""
    if isinstance(value, Stage):
        if type(value) not in _NAMES:
            raise InputError(f'{type(value).__name__} has no name. Decorate it with @sj.register("name").')
        # A field that takes no part in comparisons says where work is kept, and not what the stage does.
        names = [field.name for field in dataclasses.fields(value) if field.compare]
        settings = {name: to_json(getattr(value, name)) for name in names}
        return {"stage": _NAMES[type(value)], "settings": settings}
    if isinstance(value, tuple):
        return [to_json(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"The setting {value!r} cannot be saved. Use numbers, text, None, stages, or tuples.")


def from_json(value: Any) -> Any:
    """Undoes `to_json`."""
    if isinstance(value, list):
        return tuple(from_json(item) for item in value)
    if not isinstance(value, dict):
        return value
    if value["stage"] not in _CLASSES:
        raise InputError(f"The stage {value['stage']!r} is unknown. First import the code that registers it.")
    return _CLASSES[value["stage"]](**{name: from_json(item) for name, item in value["settings"].items()})


def with_current_names(stored: Any) -> Any:
    """Stages and their facts as JSON of format 1 has them, where a head's calibration is "sharpness"."""
    if isinstance(stored, list):
        return list(map(with_current_names, stored))
    if not isinstance(stored, dict):
        return stored
    # A user's own stage may have a setting of that name.
    if "settings" in stored and stored.get("stage") not in ("elm", "svm", "fusion"):
        return stored | {"settings": {name: with_current_names(v) for name, v in stored["settings"].items()}}
    renamed = {"sharpness": "inverse_temperature"} if not isinstance(stored.get("sharpness"), dict) else {}
    return {renamed.get(name, name): with_current_names(value) for name, value in stored.items()}
