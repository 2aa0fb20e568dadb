"""What a model is asked for: its targets, and the link, the loss and the metric that go with them.

Targets are `(n, classes)` numbers from 0 to 1: a one-hot class, a teacher's probabilities, or 0/1 tags.
"""

from dataclasses import dataclass
from typing import ClassVar, TypeVar

import jax
import numpy as np
from jaxtyping import Array, Bool, Float

Table = TypeVar("Table", Array, np.ndarray)
Scores = Float[np.ndarray, "n classes"]


@jax.tree_util.register_static
@dataclass(frozen=True)
class Task:
    """Each image has one class: softmax, cross-entropy and accuracy.

    >>> print(sj.Task().targets(np.array([1]), 3))
    [[0. 1. 0.]]

    Attributes:
        offset: What a regression takes off the targets, so that its scores serve as logits.
    """

    name: ClassVar[str] = "class"
    offset: ClassVar[float] = 0

    def targets(self, truth: Table, classes: int) -> Table:
        """From a class number for each row, or from rows that are targets already."""
        return (truth[:, None] == np.arange(classes)[None] if truth.ndim == 1 else truth).astype(np.float32)

    def probabilities(self, logits: Scores) -> Scores:
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    def loss(
        self, logits: Float[Array, "n classes"], targets: Float[Array, "n classes"]
    ) -> Float[Array, " n"]:
        import optax  # Slow to import, and reading data does not need it.

        return optax.softmax_cross_entropy(logits, targets)

    def log_likelihood(self, logits: Scores, targets: Scores) -> float:
        """Minus the sum of `loss`, on the host, which compiles nothing."""
        below = logits - logits.max(1, keepdims=True)
        return float((below * targets).sum() - np.log(np.exp(below).sum(1)).sum())

    def metric(self, scores: Table, targets: Table) -> Table:
        """How right each row is, from 0 to 1."""
        return scores.argmax(1) == targets.argmax(1)

    def margins(self, scores: Scores, targets: Scores) -> Float[np.ndarray, " decisions"]:
        """How far each decision is on its right side: the true class's lead over the best other one."""
        is_true = self.decide(targets)
        return scores[is_true] - np.where(is_true, -np.inf, scores).max(1)

    def decide(self, probabilities: Scores) -> Bool[np.ndarray, "n classes"]:
        return np.arange(probabilities.shape[1]) == probabilities.argmax(1)[:, None]

    def confidence(self, probabilities: Scores) -> Float[np.ndarray, " n"]:
        return probabilities.max(1)


@jax.tree_util.register_static
@dataclass(frozen=True)
class Tags(Task):
    """Each class is present or absent: a sigmoid for each, binary cross-entropy, and each image's F1.

    >>> print(sj.Tags().decide(np.array([[0.9, 0.2, 0.6]])))
    [[ True False  True]]
    """

    name: ClassVar[str] = "tags"
    offset: ClassVar[float] = 0.5

    def probabilities(self, logits: Scores) -> Scores:
        return (1 + np.tanh(logits / 2)) / 2

    def loss(
        self, logits: Float[Array, "n classes"], targets: Float[Array, "n classes"]
    ) -> Float[Array, " n"]:
        return (jax.nn.softplus(logits) - logits * targets).sum(1)

    def log_likelihood(self, logits: Scores, targets: Scores) -> float:
        return float((logits * targets - np.logaddexp(0, logits)).sum())

    def metric(self, scores: Table, targets: Table) -> Table:
        given, true = scores > 0, targets > 0.5
        both = given.sum(1) + true.sum(1)
        return 1 - (given != true).sum(1) / (both + (both == 0))

    def margins(self, scores: Scores, targets: Scores) -> Float[np.ndarray, " decisions"]:
        return np.where(self.decide(targets), scores, -scores).ravel()

    def decide(self, probabilities: Scores) -> Bool[np.ndarray, "n classes"]:
        return probabilities > 0.5

    def confidence(self, probabilities: Scores) -> Float[np.ndarray, " n"]:
        """That of the least certain tag."""
        return np.maximum(probabilities, 1 - probabilities).min(1)


TASKS = {task.name: task for task in (Task(), Tags())}
