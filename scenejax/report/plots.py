"""Figures. None goes through pyplot, so none needs a display or changes its state."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

_MOST_NAMED_CLASSES = 70
_MOST_COUNTED_CLASSES = 30
_LONGEST_NAME = 24
_BLUE, _GREY = "#1f5fa8", "#8b96a3"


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
        for row, column in np.argwhere(confusion):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(
                column, row, str(confusion[row, column]), ha="center", va="center", color=colour, size=8
            )
    return figure


def convergence_figure(
    levels: Mapping[str, Sequence[Mapping[str, Any]]], in_decibels: Sequence[str]
) -> Figure:
    """For each level, its trials by generation, and the best complete one so far."""
    figure = Figure(figsize=(4.6 * len(levels), 3.6), layout="constrained")
    for axes, (name, trials) in zip(
        figure.subplots(1, len(levels), squeeze=False)[0], levels.items(), strict=True
    ):
        scored = [trial for trial in trials if trial["score"] is not None]
        for complete, colour, label in ((False, _GREY, "stopped early"), (True, _BLUE, "complete trial")):
            points = [
                (trial["generation"], trial["score"]) for trial in scored if trial["complete"] == complete
            ]
            axes.scatter(*np.reshape(points, (-1, 2)).T, color=colour, s=22, alpha=0.7, label=label)
        best = {
            trial["generation"]: trial["best_so_far"] for trial in trials if trial["best_so_far"] is not None
        }
        axes.plot(list(best), list(best.values()), color=_BLUE, label="best so far")
        is_psnr = name in in_decibels
        axes.set(title=name.capitalize(), xlabel="Generation")
        axes.set_ylabel("Validation PSNR, dB" if is_psnr else "Validation accuracy")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.spines[["top", "right"]].set_visible(False)
        if not is_psnr:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure
