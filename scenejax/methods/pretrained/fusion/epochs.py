"""Watching validation results from epoch to epoch: when to lower the rate, and when to stop."""

from collections.abc import Sequence
from typing import NamedTuple

_DROP = 0.1


class Epoch(NamedTuple):
    """One epoch's results. `thawed` is how many blocks of each backbone it trained."""

    training_accuracy: float
    validation_accuracy: float
    validation_loss: float
    learning_rate: float
    thawed: int
    inverse_temperature: float = 1


def epochs_since_best(history: Sequence[Epoch]) -> int:
    """The best epoch has the highest validation accuracy; the lower loss breaks a tie."""
    best = max(history, key=lambda epoch: (epoch.validation_accuracy, -epoch.validation_loss))
    return len(history) - 1 - history.index(best)


def next_rate(history: Sequence[Epoch], patience: int) -> float:
    """The last rate, or a tenth of it after `patience` epochs with no better result, drop or thaw."""
    last = history[-1]
    unchanged = sum(
        (epoch.learning_rate, epoch.thawed) == (last.learning_rate, last.thawed) for epoch in history
    )
    return last.learning_rate * (_DROP if min(epochs_since_best(history), unchanged) >= patience else 1)
