"""Progress bars, in terminals and notebooks."""

import sys
from collections.abc import Iterable
from typing import Any, TypeVar

from tqdm.auto import tqdm

Item = TypeVar("Item")

_LAYOUT = "{desc}: {percentage:3.0f}%|{bar:20}| {elapsed} gone, {remaining} left{postfix}"


def counted(description: str, items: Iterable[Item]) -> Iterable[Item]:
    """Shows how many items have passed, where their number is not known."""
    return tqdm(
        items,
        description,
        bar_format="{desc}: {n}, in {elapsed}",
        leave=False,
        delay=2,
        mininterval=_interval(),
    )


def _interval() -> float:
    return 0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 15


def progress_bar(description: str, total: float, *, keep: bool = False) -> Any:
    """A bar with the time left. Unless kept, it shows only for slow work and then goes away."""
    return tqdm(
        desc=description,
        total=total,
        bar_format=_LAYOUT,
        leave=None if keep else False,  # None keeps only the outermost bar.
        delay=0 if keep else 2,
        mininterval=_interval(),
        smoothing=0,
    )
