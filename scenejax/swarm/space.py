"""Named dimensions, each mapped to the interval from 0 to 1."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from scenejax.errors import InputError


@dataclass(frozen=True)
class Real:
    """Numbers from `low` to `high`.

    >>> sj.Real(0, 10).value(0.5)
    5.0
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        if not -math.inf < self.low <= self.high < math.inf:
            raise InputError(f"{self} needs finite bounds, the lower one first.")

    def traced(self, unit: Any) -> Any:
        return self.low + unit * (self.high - self.low)

    def value(self, unit: float) -> float:
        # Rounding lets near-identical particles share one evaluation.
        digits = 3 - math.floor(math.log10(self.high - self.low or 1))
        return min(max(round(self.traced(unit), digits), self.low), self.high)

    def unit(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low or 1)


@dataclass(frozen=True)
class LogReal:
    """Positive numbers from `low` to `high`, evenly spread in their logarithm.

    >>> sj.LogReal(1e-4, 1e-2).value(0.5)
    0.001
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        if not 0 < self.low <= self.high < math.inf:
            raise InputError(f"{self} needs finite bounds above 0, the lower one first.")

    def traced(self, unit: Any) -> Any:
        return self.low * (self.high / self.low) ** unit

    def value(self, unit: float) -> float:
        return min(max(float(f"{self.traced(unit):.2e}"), self.low), self.high)

    def unit(self, value: float) -> float:
        return math.log(max(value / self.low, 1)) / (math.log(self.high / self.low) or 1)


def _slot(unit: Any, count: int) -> Any:
    return unit * count // 1 - (unit >= 1)


@dataclass(frozen=True)
class Int:
    """Whole numbers from `low` to `high`, both included, in steps of `step`.

    >>> sj.Int(3, 7, step=2).value(0.5)
    5
    """

    low: int
    high: int
    step: int = 1

    def __post_init__(self) -> None:
        whole = all(isinstance(number, Integral) for number in (self.low, self.high, self.step))
        if not whole or self.low > self.high or self.step < 1:
            raise InputError(f"{self} needs whole bounds, the lower one first, and a step of at least 1.")

    @property
    def count(self) -> int:
        return (self.high - self.low) // self.step + 1

    def traced(self, unit: Array) -> Array:
        return self.low + self.step * _slot(unit, self.count).astype(jnp.int32)

    def value(self, unit: float) -> int:
        return int(self.low + self.step * _slot(unit, self.count))

    def unit(self, value: int) -> float:
        return ((value - self.low) / self.step + 0.5) / self.count


@dataclass(frozen=True, init=False)
class Choice:
    """One of some values, which may be whole stages. Neighbours in the list are near in the space.

    >>> sj.Choice("a", "b", "c").value(0.5)
    'b'
    """

    options: tuple[Any, ...]

    def __init__(self, *options: Any) -> None:
        """Takes `Choice([a, b])` or `Choice(a, b)`."""
        listed = len(options) == 1 and isinstance(options[0], Iterable) and not isinstance(options[0], str)
        object.__setattr__(self, "options", tuple(options[0]) if listed else options)
        if not self.options:
            raise InputError("A Choice needs at least one option.")

    def traced(self, unit: Array) -> Array:
        return jnp.asarray(self.options)[_slot(unit, len(self.options)).astype(jnp.int32)]

    def value(self, unit: float) -> Any:
        return self.options[int(_slot(unit, len(self.options)))]

    def unit(self, value: Any) -> float:
        return (self.options.index(value) + 0.5) / len(self.options) if value in self.options else 0.5


Dimension = Real | LogReal | Int | Choice


@dataclass(frozen=True, init=False)
class Space:
    """Dimensions by name. A position is a point of the unit cube.

    >>> space = Space({"depth": Int(2, 5), "rate": LogReal(1e-4, 1e-2)})
    >>> space.decode([1.0, 0.5])
    {'depth': 5, 'rate': 0.001}
    """

    dimensions: tuple[tuple[str, Dimension], ...]

    def __init__(self, dimensions: "Mapping[str, Dimension] | Space") -> None:
        items = dimensions.dimensions if isinstance(dimensions, Space) else tuple(dimensions.items())
        if not items:
            raise InputError("The search space is empty.")
        for name, dimension in items:
            if not isinstance(dimension, Dimension):
                raise InputError(f"{name!r} is {dimension!r}; it must be an sj.Real, LogReal, Int or Choice.")
        object.__setattr__(self, "dimensions", items)

    def __len__(self) -> int:
        return len(self.dimensions)

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.dimensions]

    def decode(self, position: ArrayLike | list[float]) -> dict[str, Any]:
        """The settings at a position, as rounded Python values."""
        units = np.asarray(position).tolist()
        return {name: dim.value(unit) for (name, dim), unit in zip(self.dimensions, units, strict=True)}

    def traced(self, position: Float[Array, " dimensions"]) -> dict[str, Array]:
        """The settings at a position, as arrays, for use under `jit`. Choices must be numbers."""
        return {name: dim.traced(position[axis]) for axis, (name, dim) in enumerate(self.dimensions)}

    def encode(self, settings: Mapping[str, Any]) -> Float[np.ndarray, " dimensions"]:
        """The position nearest to some settings. An unset one goes in the middle."""
        units = [
            dim.unit(settings[name]) if settings[name] is not None or isinstance(dim, Choice) else 0.5
            for name, dim in self.dimensions
        ]
        return np.clip(units, 0, 1).astype(np.float32)

    def extremes(self) -> list[dict[str, Any]]:
        """Settings that between them hold every bound, every option, and the second value of every `Int`."""
        low, high = (self.decode([unit] * len(self)) for unit in (0.0, 1.0))
        others: list[dict[str, Any]] = []
        for name, dim in self.dimensions:
            if isinstance(dim, Choice):
                others += [high | {name: option} for option in dim.options]
            elif isinstance(dim, Int) and dim.count > 2:
                others.append(high | {name: dim.low + dim.step})
        return [low, high, *others]
