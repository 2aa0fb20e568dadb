"""What the fusion study adds to the comparison's page."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from scenejax.display.plots import BLUE, GREY, style_axes


def training_figure(epochs: Sequence[Mapping[str, Any]]) -> Figure:
    """Accuracy and validation loss by epoch, with a line wherever blocks thaw."""
    figure = Figure(figsize=(9.2, 3.4), layout="constrained")
    accuracy, loss = figure.subplots(1, 2)
    numbers = np.arange(1, len(epochs) + 1)
    for key, colour in (("training_accuracy", GREY), ("validation_accuracy", BLUE)):
        accuracy.plot(
            numbers, [epoch[key] for epoch in epochs], "o-", color=colour, label=key.partition("_")[0]
        )
    loss.plot(numbers, [epoch["validation_loss"] for epoch in epochs], "o-", color=BLUE)
    thaws = numbers[1:][np.diff([epoch["thawed"] for epoch in epochs]) > 0] - 0.5
    for axes, label in ((accuracy, "Accuracy"), (loss, "Validation loss")):
        for number, at in enumerate(thaws):
            axes.axvline(at, color="black", linestyle=":", label=None if number else "a block thaws")
        style_axes(axes, "Epoch", label)
    accuracy.yaxis.set_major_formatter(PercentFormatter(1))
    accuracy.legend(frameon=False)
    return figure
