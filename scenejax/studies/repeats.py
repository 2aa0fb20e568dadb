"""Accuracy over repeated splits, and over repeated draws of a few labels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats

from scenejax.data.dataset import Data
from scenejax.data.splits import draw_per_class
from scenejax.runtime.progress import progress_bar


def mean_accuracy(accuracies: Sequence[float]) -> dict[str, Any]:
    """The mean, with Student's 95% interval for it. Repeats share images, so the interval is optimistic."""
    mean, half = float(np.mean(accuracies)), _half_interval(accuracies)
    return {
        "accuracy": mean,
        "interval": (max(mean - half, 0), min(mean + half, 1)),
        "deviation": float(np.std(accuracies, ddof=len(accuracies) > 1)),
        "accuracies": list(accuracies),
    }


def mean_difference(first: Sequence[float], second: Sequence[float]) -> dict[str, Any]:
    """`first` minus `second` over the same splits, with Student's 95% interval."""
    differences = np.subtract(first, second).tolist()
    mean, half = float(np.mean(differences)), _half_interval(differences)
    return {"difference": mean, "low": mean - half, "high": mean + half, "splits": len(differences)}


def _half_interval(values: Sequence[float]) -> float:
    return float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)) if len(values) > 1 else 0


def few_label_curve(
    accuracy_from: Callable[[Data], float], pool: Data, counts: Sequence[int], draws: int
) -> list[dict[str, Any]]:
    """The mean of `accuracy_from(labelled)` for each number of labels a class that the pool can give.

    The draws depend on the pool's rows alone, so all methods get the same ones.
    """
    counts = [count for count in counts if count <= np.bincount(pool.labels).min()]
    curve = []
    with progress_bar("Few labels", len(counts) * draws) as bar:
        for count in counts:
            accuracies = []
            for seed in range(draws):
                accuracies.append(accuracy_from(draw_per_class(pool, count, seed)))
                bar.update()
            curve.append({"labels": count, **mean_accuracy(accuracies)})
    return curve
