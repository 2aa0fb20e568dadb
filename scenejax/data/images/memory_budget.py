"""One allowance of memory that all decoding threads share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from scenejax.runtime.batching import release_free_memory

BUDGET = 2**30

_held: dict[int, int] = {}
_changed = threading.Condition()


@contextmanager
def reserved(size: int) -> Iterator[None]:
    """Waits until `size` bytes are free. Work that needs more than the whole budget runs alone.

    Inside another reservation it reserves nothing, so a thread never waits for itself.
    """
    thread = threading.get_ident()
    if thread in _held:
        yield
        return
    with _changed:
        _changed.wait_for(lambda: not _held or sum(_held.values()) + size <= BUDGET)
        _held[thread] = size
    try:
        yield
    finally:
        if size > BUDGET / 2:  # Or each thread's allocator would keep a large image's worth.
            release_free_memory()
        with _changed:
            del _held[thread]
            _changed.notify_all()
