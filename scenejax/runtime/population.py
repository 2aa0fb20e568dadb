"""One function over many same-shaped states: sharded across devices, and vmapped within each."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

from scenejax.runtime.hosts import dealt_out, place_in_team
from scenejax.runtime.threads import in_parallel, stop_if_abandoned

Item = TypeVar("Item")
Result = TypeVar("Result")

_AXIS = "population"
# Networks that fill more of a device's memory than this keep it busy, and gain nothing from company.
_MEMORY_SHARE = 1 / 32
_LARGEST_CHUNK = 20
# XLA uses half of a CPU's 512-bit vectors unless asked. Other devices ignore this.
WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}
# With these, training compiles in half the time and runs no slower. Later JAX has only the newer emitters.
_OLD_EMITTERS = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
_CPU_OPTIONS = WIDE_VECTORS | {"xla_backend_optimization_level": 1} | _OLD_EMITTERS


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


def device_memory() -> int:
    """The bytes that one accelerator may use. It is 0 for a CPU."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)


def population_layout(members: int = 1, member_bytes: float = 1) -> Layout:
    """All of this host's devices, with a chunk for `members` that each need so much memory to step.

    A CPU gains nothing from `vmap`, so its chunk is one member.
    """
    devices = tuple(jax.local_devices())
    each = math.ceil(members / (len(devices) * place_in_team()[1]))
    fitting = int(_MEMORY_SHARE * device_memory() / member_bytes)
    return Layout(devices, max(min(each, fitting, _LARGEST_CHUNK), 1))


def single_layout() -> Layout:
    """The layout for a population of one."""
    return Layout(tuple(jax.local_devices()[:1]), 1)


def run_calls(job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Runs jobs that call population programs, dealt out to the hosts.

    On one device, threads fill the cores and compile one group while another trains.
    """
    on_one_device = jax.local_device_count() == 1
    return dealt_out(lambda own: in_parallel(job, own) if on_one_device else list(map(job, own)), items)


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
    return jax.jit(sharded, compiler_options=_CPU_OPTIONS if layout.devices[0].platform == "cpu" else None)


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
