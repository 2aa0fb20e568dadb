"""One function over many same-shaped states: sharded across devices, and vmapped within each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

from scenejax.runtime.threads import in_parallel, stop_if_abandoned

Item = TypeVar("Item")
Result = TypeVar("Result")

_AXIS = "population"
_ACCELERATOR_CHUNK = 4


@dataclass(frozen=True)
class Layout:
    """How many members one call of the compiled program holds: `chunk` on each of `devices`.

    The size is fixed, so a population that shrinks or grows compiles nothing new.
    """

    devices: tuple[jax.Device, ...]
    chunk: int

    @property
    def size(self) -> int:
        return len(self.devices) * self.chunk

    def calls(self, members: Sequence[Item]) -> list[list[Item]]:
        """The members, cut into those of each call."""
        return [list(members[start : start + self.size]) for start in range(0, len(members), self.size)]

    @property
    def mesh(self) -> Mesh:
        return Mesh(np.array(self.devices), (_AXIS,))


def on_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def population_layout() -> Layout:
    """All of this host's devices. A CPU gains nothing from `vmap`, so its chunk is one member."""
    return Layout(tuple(jax.local_devices()), _ACCELERATOR_CHUNK if on_accelerator() else 1)


def single_layout() -> Layout:
    """The layout for a population of one."""
    return Layout(tuple(jax.local_devices()[:1]), 1)


def run_calls(job: Callable[[Item], Result], items: Sequence[Item], layout: Layout) -> list[Result]:
    """Runs jobs that call population programs, side by side where that is a gain.

    On one device, threads fill the cores and compile one group while another trains.
    """
    return in_parallel(job, items) if len(layout.devices) == 1 else [job(item) for item in items]


@cache
def population_program(step: Callable[[PyTree, PyTree], PyTree], layout: Layout) -> Callable:
    """Compiles `step(member, shared) -> member` for `layout.size` members stacked on a first axis."""

    def on_device(members: PyTree, shared: PyTree) -> PyTree:
        if layout.chunk == 1 and layout.devices[0].platform == "cpu":
            # Even a vmap of one changes convolutions into forms that are slow on a CPU.
            return jax.tree.map(lambda x: x[None], step(jax.tree.map(lambda x: x[0], members), shared))
        return jax.vmap(step, (0, None))(members, shared)

    split, whole = PartitionSpec(_AXIS), PartitionSpec()
    sharded = jax.shard_map(
        on_device, mesh=layout.mesh, in_specs=(split, whole), out_specs=split, check_vma=False
    )
    return jax.jit(sharded)


def share(value: PyTree, layout: Layout) -> PyTree:
    """Copies what all members read to each device, once."""
    return jax.device_put(value, NamedSharding(layout.mesh, PartitionSpec()))


def split_rows(value: PyTree, layout: Layout) -> PyTree:
    """Deals the first axis of each array out to the devices."""
    return jax.device_put(value, NamedSharding(layout.mesh, PartitionSpec(_AXIS)))


def population_map(
    step: Callable[[PyTree, PyTree], PyTree],
    members: Sequence[PyTree],
    shared: PyTree,
    layout: Layout,
    repeats: int = 1,
    on_repeat: Callable[[], object] = lambda: None,
) -> list[PyTree]:
    """Applies `step(member, shared)` `repeats` times to each of at most `layout.size` members.

    `step` must be hashable: equal steps share one compiled program. Members come back on the host.
    """
    program = population_program(step, layout)
    filled = [*members, *[members[0]] * (layout.size - len(members))]
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *filled)
    current = split_rows(stacked, layout)
    for _ in range(repeats):
        stop_if_abandoned()
        previous, current = current, program(current, shared)
        # Staying one call ahead keeps the device busy and the progress true.
        jax.block_until_ready(previous)
        on_repeat()
    result = jax.device_get(current)
    return [jax.tree.map(lambda x, i=i: x[i], result) for i in range(len(members))]
