"""Several processes under `jax.distributed`. All run the same program, and only the first one writes.

They share jobs, and not a mesh: each job runs on its host's own devices, and its result goes to every host.
Results travel as JSON and arrays, so a message cannot make its receiver import or run anything.
"""

import base64
import json
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from scenejax.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
Convert = Callable[[Any], Any]

_ARRAY, _TUPLE = "__array__", "__tuple__"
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


def _as_it_is(value: Any) -> Any:
    return value


def from_each(compute: Callable[[], Result], pack: Convert = _as_it_is) -> list[Result]:
    """What `compute` gives on each host. A fault on one is raised on all, so none is left waiting."""
    if place_in_team()[1] == 1:
        return [compute()]
    number, failure = place_in_team()[0], None
    _this_thread.in_job = True
    try:
        own = compute()
        message = json.dumps({"result": _encoded(pack(own))})
    except (InputError, OSError) as error:
        failure = error
        message = json.dumps({"error": str(error), "is_input": isinstance(error, InputError)})
    finally:
        _this_thread.in_job = False
    replies = [json.loads(reply, object_hook=_decoded) for reply in _exchange(message.encode())]
    for reply in replies:
        if "error" in reply:
            raise failure or (InputError if reply["is_input"] else OSError)(reply["error"])
    return [own if host == number else reply["result"] for host, reply in enumerate(replies)]


def from_first(
    compute: Callable[[], Result], pack: Convert = _as_it_is, unpack: Convert = _as_it_is
) -> Result:
    """Computes on the first host, and gives every host its result, which `pack` makes JSON and arrays of."""
    if place_in_team()[0] == 0:
        return from_each(compute, pack)[0]
    return unpack(from_each(lambda: None)[0])


def dealt_out(run: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
    """`run(items)`, of which each host does every n-th item."""
    number, hosts = place_in_team()
    shares = from_each(lambda: run(items[number::hosts]))
    return [shares[index % hosts][index // hosts] for index in range(len(items))]


def _encoded(value: Any) -> Any:
    match value:
        case np.ndarray() | np.generic() | jax.Array():
            array = np.asarray(value)
            return {_ARRAY: [array.dtype.name, array.shape, base64.b64encode(array.tobytes()).decode()]}
        case dict():
            return {name: _encoded(item) for name, item in value.items()}
        case list():
            return [_encoded(item) for item in value]
        case tuple():
            return {_TUPLE: [repr(type(value)), _encoded(list(value))]}
        case None | str() | int() | float():
            return value
    raise InputError(f"Hosts exchange only arrays and JSON, and cannot send a {type(value).__name__}.")


def _decoded(value: dict[str, Any]) -> Any:
    if _ARRAY in value:
        dtype, shape, content = value[_ARRAY]
        return np.frombuffer(base64.b64decode(content), dtype).reshape(shape)
    if _TUPLE in value:
        # All hosts run the same program, so each has the same kinds of named tuple.
        name, items = value[_TUPLE]
        named = {repr(kind): kind for kind in tuple.__subclasses__() if hasattr(kind, "_fields")}
        return tuple.__new__(named.get(name, tuple), items)
    return value


def _exchange(message: bytes) -> list[bytes]:
    lengths = process_allgather(np.int32(len(message)))
    # Each size is a program of its own, so there are few of them.
    padded = message.ljust(1 << int(lengths.max()).bit_length(), b"\0")
    rows = process_allgather(np.frombuffer(padded, np.uint8))
    return [row[:length].tobytes() for row, length in zip(rows, lengths, strict=True)]
