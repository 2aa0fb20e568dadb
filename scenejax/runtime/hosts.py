"""Several processes under `jax.distributed`. All run the same program, and only the first one writes.

They share jobs, and not a mesh: each job runs on its host's own devices, and its result goes to every host.
"""

import pickle
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from scenejax.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()


def join_hosts() -> None:
    """Joins the other processes of a TPU pod, or of a Slurm or Open MPI job."""
    try:
        jax.distributed.initialize()
    except ValueError as error:
        raise InputError(f"Found no TPU pod, Slurm or Open MPI job to join ({error})") from error
    from_each(lambda: None)  # CPUs connect at their first exchange, and wait only briefly for it.


def is_first_host() -> bool:
    return jax.process_index() == 0


def place_in_team() -> tuple[int, int]:
    """This host's number, and how many share the work. Inside a job or a thread, a host is on its own."""
    is_alone = getattr(_this_thread, "in_job", False) or threading.current_thread() != threading.main_thread()
    return (0, 1) if is_alone else (jax.process_index(), jax.process_count())


def from_each(compute: Callable[[], Result]) -> list[Result]:
    """What `compute` gives on each host. A fault on one is raised on all, so none is left waiting."""
    if place_in_team()[1] == 1:
        return [compute()]
    _this_thread.in_job = True
    try:
        own: Any = compute()
    except (InputError, OSError) as error:
        own = error
    finally:
        _this_thread.in_job = False
    results = [pickle.loads(message) for message in _exchange(pickle.dumps(own))]
    for result in results:
        if isinstance(result, Exception):
            raise result
    return results


def from_first(compute: Callable[[], Result]) -> Result:
    """Computes on the first host, and gives every host its result."""
    return dealt_out(lambda own: [compute() for _ in own], [None])[0]


def dealt_out(run: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
    """`run(items)`, of which each host does every n-th item."""
    number, hosts = place_in_team()
    shares = from_each(lambda: run(items[number::hosts]))
    return [shares[index % hosts][index // hosts] for index in range(len(items))]


def _exchange(message: bytes) -> list[bytes]:
    lengths = process_allgather(np.int32(len(message)))
    # Each size is a program of its own, so there are few of them.
    padded = message.ljust(1 << int(lengths.max()).bit_length(), b"\0")
    rows = process_allgather(np.frombuffer(padded, np.uint8))
    return [row[:length].tobytes() for row, length in zip(rows, lengths, strict=True)]
