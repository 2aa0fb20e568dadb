"""A benchmark's rows, and how they are timed and printed."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
from tabulate import tabulate

from scenejax.runtime.threads import cores


class Row(NamedTuple):
    """One case beside one peer. `quality` names what the two quality figures measure."""

    case: str
    peer: str
    ours_seconds: float
    peer_seconds: float
    quality: str | None = None
    ours_quality: float | None = None
    peer_quality: float | None = None


def timed(work: Callable[..., Any]) -> tuple[float, Any]:
    """The seconds that `work` takes, and what it gives."""
    began = time.perf_counter()
    result = jax.block_until_ready(work())
    return time.perf_counter() - began, result


def seconds(work: Callable[[], object]) -> float:
    return timed(work)[0]


def median_seconds(*sides: Callable[[], object], rounds: int = 3) -> list[float]:
    """Each side's median. The sides take turns, so that a noisy moment hits all alike."""
    times = [[seconds(side) for side in sides] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def table(rows: Sequence[Row]) -> str:
    headers = ["Case", "Peer", "Ours, s", "Peer, s", "Peer / ours", "Quality", "Ours", "Peer"]
    cells = [[*row[:4], row.peer_seconds / row.ours_seconds, *row[4:]] for row in rows]
    if not any(row.quality for row in rows):
        headers, cells = headers[:5], [line[:5] for line in cells]
    machine = f"{cores()} cores, {jax.device_count()} × {jax.devices()[0].device_kind}, JAX {jax.__version__}"
    return f"{machine}\n\n{tabulate(cells, headers, 'github', floatfmt=['', '', *['.3g'] * 4, '.5g', '.5g'])}"
