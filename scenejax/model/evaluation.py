"""How good a model is on labelled images, and how sure that figure is."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from tabulate import tabulate

from scenejax.data.dataset import Data
from scenejax.data.task import Task
from scenejax.display.embedding import figure_html
from scenejax.errors import InputError, printable
from scenejax.model.fitted import Model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Z_95 = 1.959964


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A model's scores beside the true labels. It prints as a table.

    >>> sj.Evaluation(("a", "b"), np.array([0, 1]), np.array([[0.9, 0.1], [0.6, 0.4]])).accuracy
    0.5
    """

    classes: tuple[str, ...]
    labels: Int[np.ndarray, " n"]
    scores: Float[np.ndarray, "n classes"]

    @property
    def predictions(self) -> Int[np.ndarray, " n"]:
        return self.scores.argmax(1)

    @property
    def correct(self) -> Bool[np.ndarray, " n"]:
        return self.predictions == self.labels

    @property
    def accuracy(self) -> float:
        return float(self.correct.mean())

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the classes' own accuracies."""
        return float(np.mean([row["recall"] for row in self.per_class.values() if row["images"]]))

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the accuracy."""
        from scipy.stats import binomtest  # Slow to import, and predicting does not need it.

        low, high = binomtest(int(self.correct.sum()), len(self.labels)).proportion_ci(method="wilson")
        return float(low), float(high)

    @cached_property
    def confusion(self) -> Int[np.ndarray, "classes classes"]:
        """Rows are true classes, and columns are predicted ones."""
        count = len(self.classes)
        return np.bincount(self.labels * count + self.predictions, minlength=count**2).reshape(count, count)

    @property
    def per_class(self) -> dict[str, dict[str, float]]:
        """Precision, recall, F1 and the number of images. A ratio with nothing to count is 0."""
        hits, truths, guesses = self.confusion.diagonal(), self.confusion.sum(1), self.confusion.sum(0)
        return {
            name: {
                "precision": hit / max(guess, 1),
                "recall": hit / max(truth, 1),
                "f1": 2 * hit / max(truth + guess, 1),
                "images": truth,
            }
            for name, hit, truth, guess in zip(
                self.classes, hits.tolist(), truths.tolist(), guesses.tolist(), strict=True
            )
        }

    @property
    def margins(self) -> Float[np.ndarray, " n"]:
        """How far the predicted class's score leads the runner-up's."""
        return np.diff(np.sort(self.scores, 1)[:, -2:])[:, 0]

    def mistakes(self, count: int) -> Int[np.ndarray, " count"]:
        """The rows of the most confident mistakes."""
        by_margin = np.argsort(-self.margins, kind="stable")
        return by_margin[~self.correct[by_margin]][:count]

    def to_json(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy,
            "interval": self.interval,
            "balanced_accuracy": self.balanced_accuracy,
            "images": len(self.labels),
            "per_class": self.per_class,
            "confusion": self.confusion.tolist(),
        }

    def plot(self) -> "Figure":
        """The confusion matrix."""
        from scenejax.display.plots import confusion_figure

        return confusion_figure(self.confusion, self.classes)

    def _table(self, style: str) -> str:
        rows = [
            [printable(name), *(f"{row[key]:.1%}" for key in ("precision", "recall", "f1")), row["images"]]
            for name, row in self.per_class.items()
        ]
        headers = ["Class", "Precision", "Recall", "F1", "Images"]
        return tabulate(rows, headers, style, disable_numparse=True, colalign=["left", *["right"] * 4])

    def _headline(self) -> str:
        low, high = self.interval
        interval = f"95% interval {low:.1%} to {high:.1%}"
        return f"Accuracy {self.accuracy:.1%} on {len(self.labels)} images ({interval})"

    def __repr__(self) -> str:
        return f"{self._headline()}\n\n{self._table('simple')}"

    def _repr_html_(self) -> str:
        return f"<p>{self._headline()}</p>{self._table('html')}{figure_html(self.plot())}"


def evaluate(model: Model, data: Data) -> Evaluation:
    """Scores a model. Classes match by name, so the data may lack some.

    >>> sj.evaluate(model, test).confusion.shape
    (8, 8)
    """
    if not isinstance(data, Data) or not len(data := data.labelled()):
        raise InputError(f"Expected labelled images from sj.data.load or sj.data.split, but got {data!r}.")
    if model.task != Task():
        raise InputError(
            "Only a model of single classes has an accuracy. For tags, use model.pipeline.score."
        )
    return Evaluation(model.classes, data.relabelled(model.classes).labels, model.scores(data))


def calibration_error(confidence: Float[np.ndarray, " n"], correct: Bool[np.ndarray, " n"]) -> float:
    """The expected calibration error: how far confidence is from accuracy, over 15 equal bins."""
    bins = np.minimum(confidence * 15, 14).astype(int)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(bins))


class Difference(NamedTuple):
    """A difference of accuracies, with its 95% interval."""

    difference: float
    low: float
    high: float


def paired_difference(first: Evaluation, second: Evaluation) -> Difference:
    """`first` minus `second` on the same images, with the interval of Agresti and Min (2005).

    >>> result = sj.evaluate(model, test)
    >>> sj.paired_difference(result, result).difference
    0.0
    """
    if not np.array_equal(first.labels, second.labels):
        raise InputError("A paired difference needs two evaluations of the same images.")
    wins, losses = (first.correct & ~second.correct).sum(), (second.correct & ~first.correct).sum()
    n = len(first.labels) + 2
    centre = (wins - losses) / n
    half = _Z_95 * np.sqrt(wins + losses + 1 - n * centre**2) / n
    return Difference(
        first.accuracy - second.accuracy, float(max(centre - half, -1)), float(min(centre + half, 1))
    )
