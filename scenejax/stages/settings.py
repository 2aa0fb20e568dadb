"""Reading, changing and checking settings. Messages name the value received and the values allowed."""

import dataclasses
import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

from scenejax.errors import InputError


@dataclass(frozen=True)
class Settings:
    """A frozen dataclass whose fields can be read and replaced by name."""

    @property
    def brief(self) -> str:
        """As `repr`, less the settings that have their defaults."""
        values = {
            f.name: getattr(self, f.name)
            for f in dataclasses.fields(self)
            if f.repr and getattr(self, f.name) != f.default
        }
        shown = (f"{name}={v.brief if isinstance(v, Settings) else repr(v)}" for name, v in values.items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def setting(self, path: str) -> Any:
        """The value of a setting."""
        names = [field.name for field in dataclasses.fields(self)]
        require_known(path, names, f"setting of {type(self).__name__}")
        return getattr(self, path)

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """A copy with other settings. In a chain, names are paths such as "features.depth"."""
        for name in settings:
            self.setting(name)
        return dataclasses.replace(self, **settings)


def require_known(name: str, known: list[str], what: str) -> None:
    """Refuses a name that is not in `known`, and suggests the nearest."""
    if name not in known:
        near = difflib.get_close_matches(name, known, 1)
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise InputError(f"{name!r} is not a {what}.{hint} Allowed: {', '.join(known) or 'none'}.")


def require(owner: object, name: str, holds: bool, allowed: str) -> None:
    if not holds:
        raise InputError(f"{type(owner).__name__}.{name} is {getattr(owner, name)!r}; it must be {allowed}.")


def require_whole(owner: object, *names: str, least: int = 1, most: int = 10**9, odd: bool = False) -> None:
    for name in names:
        value = getattr(owner, name)
        holds = isinstance(value, Integral) and least <= int(value) <= most and (not odd or value % 2 == 1)
        bounds = f"from {least} to {most}" if most < 10**9 else f"of at least {least}"
        require(owner, name, holds, f"{'an odd' if odd else 'a whole'} number {bounds}")


def require_positive(owner: object, *names: str) -> None:
    for name in names:
        value = getattr(owner, name)
        require(owner, name, isinstance(value, Real) and 0 < float(value) < math.inf, "a number above 0")


def require_one_of(owner: object, name: str, *options: object) -> None:
    require(owner, name, getattr(owner, name) in options, f"one of {', '.join(map(repr, options))}")
