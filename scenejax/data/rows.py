"""Lazy arrays. Each reads like a NumPy array that is indexed by an array of row numbers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol

import jax
import numpy as np

from scenejax.ops.pixels import from_uint8, to_uint8
from scenejax.runtime.batching import allocate, batch_rows, call_padded, fill_in_batches, on_device
from scenejax.runtime.population import WIDE_VECTORS

_JOINED_AT_ONCE = 256
_LARGE_ROW = 2**12


class Rows(Protocol):
    """Inputs on disk, in memory, or computed on demand. uint8 stands for values from 0 to 1."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Selected:
    """Some of the rows of `base`."""

    base: Rows
    indices: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.indices), *self.base.shape[1:])

    @property
    def dtype(self) -> np.dtype:
        return self.base.dtype

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return self.base[self.indices[indices]]


@dataclass(frozen=True, eq=False)
class Joined:
    """The rows of `first`, then those of `second`."""

    first: Rows
    second: Rows

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.first.shape[0] + self.second.shape[0], *self.first.shape[1:])

    @property
    def dtype(self) -> np.dtype:
        return self.first.dtype

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        boundary = self.first.shape[0]
        early = indices < boundary
        out = allocate((len(indices), *self.shape[1:]), self.dtype)
        out[early] = self.first[indices[early]]
        out[~early] = self.second[indices[~early] - boundary]
        return out


@dataclass(frozen=True, eq=False)
class SideBySide:
    """The rows of several arrays, each flattened, joined as floats."""

    parts: tuple[Rows, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.parts[0].shape[0], sum(math.prod(part.shape[1:]) for part in self.parts))

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32)

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        def read(some: slice) -> np.ndarray:
            parts: list[Any] = [part[indices[some]] for part in self.parts]
            return np.concatenate([from_uint8(part).reshape(len(part), -1) for part in parts], 1)

        return fill_in_batches(allocate((len(indices), self.shape[1]), self.dtype), read, _JOINED_AT_ONCE)


@partial(jax.jit, static_argnums=(0, 1), compiler_options=WIDE_VECTORS)
def _apply(
    function: Callable[..., jax.Array], images: bool, parameters: tuple, batch: jax.Array
) -> jax.Array:
    out = function(*parameters, from_uint8(batch))
    return to_uint8(out) if images else out


@dataclass(frozen=True)
class _Then:
    first: Callable[..., jax.Array]
    second: Callable[..., jax.Array]

    def __call__(self, early: tuple, late: tuple, batch: jax.Array) -> jax.Array:
        return self.second(*late, self.first(*early, batch))


def mapped(base: Rows, function: Callable[..., jax.Array], parameters: tuple, images: bool) -> "Mapped":
    """Large lazy rows are never handed over: what makes them joins `function` in one program."""
    if isinstance(base, Mapped) and not base.images and math.prod(base.shape[1:]) > _LARGE_ROW:
        size = min(base.rows_per_call, batch_rows(base.shape[1:]))
        return Mapped(base.base, _Then(base.function, function), (base.parameters, parameters), images, size)
    return Mapped(base, function, parameters, images)


@dataclass(frozen=True, eq=False)
class Mapped:
    """`function(*parameters, batch)` of the rows of `base`. Equal functions share one compiled program."""

    base: Rows
    function: Callable[..., jax.Array]
    parameters: tuple[Any, ...]
    images: bool = False
    batch_size: int | None = None

    @cached_property
    def rows_per_call(self) -> int:
        enough_for_all = 1 << max(self.base.shape[0] - 1, 0).bit_length()
        return self.batch_size or min(batch_rows(self.base.shape[1:]), enough_for_all)

    @cached_property
    def _output(self) -> jax.ShapeDtypeStruct:
        batch = jax.ShapeDtypeStruct((self.rows_per_call, *self.base.shape[1:]), self.base.dtype)
        return _apply.eval_shape(self.function, self.images, self.parameters, batch)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.base.shape[0], *self._output.shape[1:])

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self._output.dtype)

    @cached_property
    def _compiled(self) -> list[Callable[[np.ndarray], jax.Array]]:
        """One for each device that there is a batch for. A program runs where its parameters are."""
        calls = -(-self.base.shape[0] // self.rows_per_call)
        devices = jax.local_devices()[:calls]
        if len(devices) < 2:
            return [partial(_apply, self.function, self.images, on_device(self.parameters))]

        def on(device: jax.Device) -> Callable[[np.ndarray], jax.Array]:
            run = partial(_apply, self.function, self.images, jax.device_put(self.parameters, device))
            return lambda batch: run(jax.device_put(batch, device))

        return [on(device) for device in devices]

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return self.over(self.base, indices)

    def over(self, rows: Rows, indices: np.ndarray) -> np.ndarray:
        """The same function of other rows that are shaped like those of `base`."""
        programs, size = self._compiled, self.rows_per_call

        def read(part: slice) -> np.ndarray:
            return call_padded(programs[part.start // size % len(programs)], rows[indices[part]], size)

        return fill_in_batches(allocate((len(indices), *self.shape[1:]), self.dtype), read, size)
