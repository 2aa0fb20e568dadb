"""How things look in a notebook."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from scenejax.data.dataset import Data
from scenejax.report.page import figure_address, render
from scenejax.report.plots import convergence_figure

_CLASSES, _PICTURES = 30, 5


def data_html(data: Data) -> str:
    """Each class with its count and, if the rows are images, a few of them."""
    rows, are_images = [], len(data.shape) == 3 and data.inputs.dtype == np.uint8
    for label, name in enumerate(data.classes[:_CLASSES]):
        members = data.take(data.labels == label)
        rows.append((name, len(members), list(members.sample(_PICTURES).stored()) if are_images else []))
    return render("data.html", summary=repr(data), rows=rows)


def trials_html(trials: Sequence[Mapping[str, Any]]) -> str:
    return figure_html(convergence_figure(trials))


def figure_html(figure: Figure) -> str:
    return f'<img src="{figure_address(figure)}" alt="">'
