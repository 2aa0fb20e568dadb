"""Independent jobs on all cores. XLA and Pillow release the GIL, so threads are enough."""

import os
import platform
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from functools import cache
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 16
_worker = threading.local()


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def lacks_bfloat16() -> bool:
    """Whether this is an x86 CPU that is not known to have bfloat16 instructions."""
    flags = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    return platform.machine() in ("x86_64", "AMD64") and "avx512_bf16" not in flags


def in_parallel(job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[job(item) for item in items]`, with one thread a core. Inside such a job it runs in order."""
    items = list(items)

    def run(item: Item) -> Result:
        stop_if_abandoned()
        return job(item)

    if len(items) < 2 or hasattr(_worker, "abandoned"):
        return [run(item) for item in items]

    abandoned = threading.Event()
    with ThreadPoolExecutor(
        min(cores(), _MOST_THREADS), initializer=lambda: setattr(_worker, "abandoned", abandoned)
    ) as pool:
        try:
            futures = [pool.submit(run, item) for item in items]
            for future in as_completed(futures):
                future.result()  # The first failure ends the wait.
            return [future.result() for future in futures]
        finally:
            abandoned.set()


def stop_if_abandoned() -> None:
    """Ends a long job whose caller has given up, as after Ctrl-C, which only the main thread hears."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError
