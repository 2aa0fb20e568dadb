"""A benchmark's rows, and how they are timed and printed."""

import importlib.util
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
from tabulate import tabulate

from scenejax.apps.runs.experiment import hardware


class Row(NamedTuple):
    """One case beside one peer. `quality` names what the two quality figures measure."""

    case: str
    peer: str
    ours_seconds: float
    peer_seconds: float
    quality: str | None = None
    ours_quality: float | None = None
    peer_quality: float | None = None


class Timed(NamedTuple):
    seconds: float
    result: Any


def installed(*peers: str) -> bool:
    """Whether rows that need these packages can be measured. If not, it says so."""
    if missing := [name for name in peers if importlib.util.find_spec(name) is None]:
        print(f"Leaving out the rows that need {' and '.join(missing)}.", file=sys.stderr)
    return not missing


def timed(work: Callable[..., Any]) -> Timed:
    began = time.perf_counter()
    result = jax.block_until_ready(work())
    return Timed(time.perf_counter() - began, result)


def median_seconds(*sides: Callable[[], object], rounds: int = 3) -> list[float]:
    """Each side's median. The sides take turns, so that a noisy moment hits all alike."""
    times = [[timed(side).seconds for side in sides] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def forget_programs(on_disk: bool) -> None:
    """The state of a new process. The cache on disk is the benchmark's own, from `benchmarks.__main__`."""
    jax.clear_caches()
    if on_disk:
        for entry in Path(jax.config.values["jax_compilation_cache_dir"]).iterdir():
            entry.unlink() if entry.is_file() else shutil.rmtree(entry)


def cold_and_warm(work: Callable[..., Any]) -> dict[str, Timed]:
    """With an empty compilation cache, and as a second process would find it. Both trace every program."""
    runs = {}
    for cache in ("cold", "warm"):
        forget_programs(on_disk=cache == "cold")
        runs[f"{cache} cache"] = timed(work)
    return runs


def table(rows: Sequence[Row]) -> str:
    headers = ["Case", "Peer", "Ours, s", "Peer, s", "Peer / ours", "Quality", "Ours", "Peer"]
    cells = [[*row[:4], row.peer_seconds / row.ours_seconds, *row[4:]] for row in rows]
    if not any(row.quality for row in rows):
        headers, cells = headers[:5], [line[:5] for line in cells]
    text = tabulate(cells, headers, "github", floatfmt=["", "", *[".3g"] * 4, ".5g", ".5g"])
    return f"{hardware()}, JAX {jax.__version__}\n\n{text}"
