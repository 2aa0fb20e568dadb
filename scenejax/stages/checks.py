"""Checks of settings, with messages that name the value received and the values allowed."""

import math
from numbers import Integral, Real

from scenejax.errors import InputError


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
