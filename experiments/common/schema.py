"""Between a study's dataclass and the `ConfigDict` that flags can change."""

import dataclasses
import typing
from collections.abc import Sequence
from typing import Any, TypeVar

from ml_collections import ConfigDict, config_dict

from scenejax.apps.runs.experiment import Experiment
from scenejax.errors import InputError

Settings = TypeVar("Settings")


def to_config(settings: Any) -> ConfigDict:
    """Every field, nested. Each takes the type of its annotation, so flags can set those that are `None`."""
    config, hints = ConfigDict(), typing.get_type_hints(type(settings))
    if isinstance(settings, Experiment):
        config.study = type(settings).__name__
    for field in dataclasses.fields(settings):
        value, hint = getattr(settings, field.name), hints[field.name]
        if dataclasses.is_dataclass(value):
            config[field.name] = to_config(value)
        elif isinstance(value, tuple):
            config[field.name] = value
        else:
            kind = (typing.get_args(hint) or (hint,))[0]
            config[field.name] = config_dict.placeholder(kind) if value is None else kind(value)
    return config


def to_study(config: ConfigDict, studies: Sequence[type[Experiment]]) -> Experiment:
    """Undoes `to_config`, for one of the studies that an experiment runs."""
    by_name = {study.__name__: study for study in studies}
    if (name := config.get("study")) not in by_name:
        raise InputError(f"The config is for {name}, but this experiment runs {' and '.join(by_name)}.")
    return _from_config({key: value for key, value in config.items() if key != "study"}, by_name[name]())


def _from_config(config: Any, template: Settings) -> Settings:
    """A flag cannot say `None`, so 0 or "none" stands for it where it is allowed."""
    hints, changes = typing.get_type_hints(type(template)), {}
    for name, value in config.items():
        if name not in hints:
            raise InputError(f"The config sets {name!r}, which {type(template).__name__} does not have.")
        if isinstance(value, ConfigDict):
            value = _from_config(value, getattr(template, name))
        elif type(None) in typing.get_args(hints[name]) and str(value).lower() in ("0", "0.0", "none", ""):
            value = None
        changes[name] = value
    return dataclasses.replace(template, **changes)  # type: ignore[type-var]


def is_paper(variant: str) -> bool:
    if variant not in ("", "paper"):
        raise InputError(f"The config's variant is {variant!r}; the only one is 'paper'.")
    return variant == "paper"
