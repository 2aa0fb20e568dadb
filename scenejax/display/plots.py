"""Figures. None goes through pyplot, so none needs a display or changes its state."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

_MOST_NAMED_CLASSES = 70
_MOST_COUNTED_CLASSES = 30
_LONGEST_NAME = 24
BLUE, GREY = "#1f5fa8", "#8b96a3"


def confusion_figure(confusion: Int[np.ndarray, "classes classes"], classes: Sequence[str]) -> Figure:
    """Counts, shaded by their share of the true class."""
    count = len(classes)
    side = min(3 + 0.28 * count, 14)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.subplots()
    shares = confusion / np.maximum(confusion.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.set(xlabel="Predicted", ylabel="True")
    if count <= _MOST_NAMED_CLASSES:
        names = ["".join(filter(str.isprintable, name))[:_LONGEST_NAME] for name in classes]
        axes.set_xticks(
            range(count), names, rotation=45, ha="right", rotation_mode="anchor", parse_math=False
        )
        axes.set_yticks(range(count), names, parse_math=False)
    if count <= _MOST_COUNTED_CLASSES:
        for row, column in np.argwhere(confusion).tolist():
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(
                column, row, str(confusion[row, column]), ha="center", va="center", color=colour, size=8
            )
    return figure


def convergence_figure(every_trial: Sequence[Mapping[str, Any]]) -> Figure:
    """For each level, its trials by generation, and the best complete one so far."""
    levels: dict[str, list] = {}
    for trial in every_trial:
        # A nested search numbers a swarm for each restorer; its outer swarm sums them up.
        if not trial["level"][-1].isdigit():
            levels.setdefault(trial["level"], []).append(trial)
    figure = Figure(figsize=(4.6 * len(levels), 3.6), layout="constrained")
    for axes, (name, trials) in zip(
        figure.subplots(1, len(levels), squeeze=False)[0], levels.items(), strict=True
    ):
        scored = [trial for trial in trials if trial["score"] is not None]
        for complete, colour, label in ((False, GREY, "stopped early"), (True, BLUE, "complete trial")):
            points = [
                (trial["generation"], trial["score"]) for trial in scored if trial["complete"] == complete
            ]
            axes.scatter(*np.reshape(points, (-1, 2)).T, color=colour, s=22, alpha=0.7, label=label)
        best = {
            trial["generation"]: trial["best_so_far"] for trial in trials if trial["best_so_far"] is not None
        }
        axes.plot(list(best), list(best.values()), color=BLUE, label="best so far")
        is_psnr = any(trial["score"] > 1 for trial in scored)
        axes.set_title(name.capitalize())
        style_axes(axes, "Generation", "Validation PSNR, dB" if is_psnr else "Validation accuracy")
        if not is_psnr:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def heat_figure(image: np.ndarray, values: np.ndarray, label: str) -> Figure:
    """The image, and beside it the regions that speak for the label in red, and against it in blue."""
    figure = Figure(figsize=(6.4, 3.5), layout="constrained")
    # Under the map the image is grey, or its own reds and blues would be taken for heat.
    for axes, shown in zip(pair := figure.subplots(1, 2), (image.squeeze(), image.mean(2)), strict=True):
        axes.imshow(shown, cmap="gray", vmin=0, vmax=255)
        axes.set_axis_off()
    most = np.abs(values).max() or 1
    pair[1].imshow(values, cmap="RdBu_r", vmin=-most, vmax=most, alpha=0.55)
    figure.suptitle("".join(filter(str.isprintable, label)), parse_math=False)
    return figure


def style_axes(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
