"""Progress bars, in terminals and notebooks."""

import sys
from typing import Any

from tqdm.auto import tqdm

_LAYOUT = "{desc}: {percentage:3.0f}%|{bar:20}| {elapsed} gone, {remaining} left{postfix}"


def progress_bar(description: str, total: float, *, keep: bool = False) -> Any:
    """A bar with the time left. Unless kept, it shows only for slow work and then goes away."""
    interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=description,
        total=total,
        bar_format=_LAYOUT,
        leave=None if keep else False,  # None keeps only the outermost bar.
        delay=0 if keep else 2,
        mininterval=0.2 if interactive else 15,
        smoothing=0,
    )
