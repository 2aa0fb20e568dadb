"""A model's answers, with how sure they are."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
from jaxtyping import Bool, Float
from tabulate import tabulate

from scenejax.data.task import Task
from scenejax.errors import printable

LEAST_CONFIDENCE = 0.7
_SHOWN = 50


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """A probability for each image and class, and which images are unlike those in training.

    >>> answers = model.assess(images)
    >>> answers.probabilities.shape, answers.unsure.shape
    ((4, 8), (4,))
    """

    classes: tuple[str, ...]
    probabilities: Float[np.ndarray, "n classes"]
    unfamiliar: Bool[np.ndarray, " n"]
    task: Task = Task()

    @property
    def labels(self) -> list[str]:
        """Each image's class, or its tags with ";" between them."""
        return [";".join(compress(self.classes, row)) for row in self.task.decide(self.probabilities)]

    @property
    def confidence(self) -> Float[np.ndarray, " n"]:
        return self.task.confidence(self.probabilities)

    @property
    def unsure(self) -> Bool[np.ndarray, " n"]:
        """The confidence is below 0.7, or the image is unfamiliar."""
        return (self.confidence < LEAST_CONFIDENCE) | self.unfamiliar

    def _table(self, style: str) -> str:
        answers = list(zip(self.labels, self.confidence, self.unsure, strict=True))
        rows = [
            [printable(label), f"{sure:.1%}", "unsure" * int(unsure)]
            for label, sure, unsure in answers[:_SHOWN]
        ]
        more = [[f"and {len(answers) - _SHOWN} more", "", ""]] * (len(answers) > _SHOWN)
        return tabulate(rows + more, ["Label", "Confidence", ""], style, disable_numparse=True)

    def __repr__(self) -> str:
        return self._table("simple")

    def _repr_html_(self) -> str:
        return self._table("html")
