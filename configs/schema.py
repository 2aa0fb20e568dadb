"""Between a study's dataclass and the `ConfigDict` that flags can change."""

import dataclasses
import typing
from typing import Any, TypeVar

from ml_collections import ConfigDict, config_dict

from scenejax.errors import InputError

Settings = TypeVar("Settings")


def to_config(settings: Any) -> ConfigDict:
    """Every field, nested. Each takes the type of its annotation, so flags can set those that are `None`."""
    config, hints = ConfigDict(), typing.get_type_hints(type(settings))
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


def from_config(config: ConfigDict, template: Settings) -> Settings:
    """Undoes `to_config`. A flag cannot say `None`, so 0 or "none" stands for it where it is allowed."""
    hints, changes = typing.get_type_hints(type(template)), {}
    for name, value in config.items():
        if name not in hints:
            raise InputError(f"The config sets {name!r}, which {type(template).__name__} does not have.")
        if isinstance(value, ConfigDict):
            value = from_config(value, getattr(template, name))
        elif type(None) in typing.get_args(hints[name]) and str(value).lower() in ("0", "0.0", "none", ""):
            value = None
        changes[name] = value
    return dataclasses.replace(template, **changes)  # type: ignore[type-var]


def is_paper(variant: str) -> bool:
    if variant not in ("", "paper"):
        raise InputError(f"The config's variant is {variant!r}; the only one is 'paper'.")
    return variant == "paper"
