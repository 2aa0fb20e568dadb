"""Accuracy over repeated splits, and over repeated draws of a few labels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

from scenejax.data.dataset import Data
from scenejax.data.splits import draw_per_class
from scenejax.model.evaluation import Difference, Evaluation, paired_difference
from scenejax.runtime.progress import progress_bar


def over_splits(
    scored: Mapping[str, Sequence[Evaluation]], rivals: Iterable[str], by_class: bool = False
) -> dict[str, Any]:
    """Each method's accuracy over the splits, and the first method's gain over its `rivals`.

    Intervals come from the spread between splits, or for a single split from its images.
    """
    main, count = next(iter(scored)), len(next(iter(scored.values())))
    first = {name: evaluations[0] for name, evaluations in scored.items()}
    notes = ["Each class counts alike in an accuracy."] * by_class
    if count > 1:
        accuracies = {name: [accuracy_of(each, by_class) for each in scored[name]] for name in scored}
        methods = {name: _mean_accuracy(values) for name, values in accuracies.items()}
        gains = {name: _mean_difference(accuracies[main], accuracies[name]) for name in rivals}
        notes.append(
            f"Accuracies are means of {count} splits, which share images, so their intervals are optimistic. "
            "All else is from the first split."
        )
    else:
        methods = {name: _single_accuracy(evaluation, by_class) for name, evaluation in first.items()}
        gains = {name: _single_difference(first[main], first[name], by_class)._asdict() for name in rivals}
    return {"test": first[main].to_json() | methods[main], "methods": methods, "gains": gains, "notes": notes}


def _single_accuracy(evaluation: Evaluation, by_class: bool) -> dict[str, Any]:
    accuracy, interval = accuracy_of(evaluation, by_class), evaluation.interval
    if by_class:
        _, low, high = _mean_of_classes(evaluation.correct, evaluation.labels)
        interval = max(low, 0), min(high, 1)
    return {"accuracy": accuracy, "interval": interval, "accuracies": [accuracy]}


def _single_difference(first: Evaluation, second: Evaluation, by_class: bool) -> Difference:
    if not by_class:
        return paired_difference(first, second)
    return Difference(*_mean_of_classes(first.correct.astype(int) - second.correct, first.labels))


def _mean_of_classes(values: np.ndarray, labels: np.ndarray) -> tuple[float, float, float]:
    """The mean of the classes' means, and the ends of its normal 95% interval."""
    classes = [values[labels == label] for label in np.unique(labels)]
    mean = float(np.mean([each.mean() for each in classes]))
    error = np.sqrt(sum(each.var() / len(each) for each in classes)) / len(classes)
    half = float(stats.norm.ppf(0.975) * error)
    return mean, mean - half, mean + half


def accuracy_of(evaluation: Evaluation, by_class: bool) -> float:
    return evaluation.balanced_accuracy if by_class else evaluation.accuracy


def _mean_accuracy(accuracies: Sequence[float]) -> dict[str, Any]:
    """The mean, with Student's 95% interval for it. Repeats share images, so the interval is optimistic."""
    mean, half = float(np.mean(accuracies)), _half_interval(accuracies)
    return {
        "accuracy": mean,
        "interval": (max(mean - half, 0), min(mean + half, 1)),
        "deviation": float(np.std(accuracies, ddof=1)),
        "accuracies": list(accuracies),
    }


def _mean_difference(first: Sequence[float], second: Sequence[float]) -> dict[str, Any]:
    """`first` minus `second` over the same splits, with Student's 95% interval."""
    differences = np.subtract(first, second).tolist()
    mean, half = float(np.mean(differences)), _half_interval(differences)
    return {"difference": mean, "low": mean - half, "high": mean + half, "splits": len(differences)}


def _half_interval(values: Sequence[float]) -> float:
    return float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))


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
            curve.append({"labels": count, **_mean_accuracy(accuracies)})
    return curve
