"""What the sparse-coding study adds to the comparison's page, beside the dictionary."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from scenejax.display.plots import style_axes


def sweep_figure(points: Sequence[Mapping[str, Any]]) -> Figure:
    """Accuracy against the number of topics, with a line for each depth of the pyramid."""
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for levels in dict.fromkeys(point["levels"] for point in points):
        line = [(point["topics"], point["accuracy"]) for point in points if point["levels"] == levels]
        axes.plot(*np.transpose(line), "o-", label=f"{levels} level{'s' * (levels > 1)}")
    style_axes(axes, "Topics", "Cross-validated accuracy")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right upper", frameon=False)
    return figure
