"""The last stage of a classifier, which gives a score for each class."""

from typing import ClassVar, Protocol, runtime_checkable

import numpy as np
from jaxtyping import PyTree

from scenejax.data.dataset import Data
from scenejax.data.task import Scores, Task
from scenejax.errors import InputError
from scenejax.stages.base import Stage

_UNCALIBRATED = 8


@runtime_checkable
class SelfScoring(Protocol):
    """A stage with a measure of its own for a search to maximise, as a restorer has PSNR."""

    def score(self, state: PyTree, data: Data) -> float: ...


class Head(Stage):
    """A stage that scores each class, may choose a setting on held-out images, and is calibrated on them.

    >>> model.head.chooses, model.head.inverse_temperature > 0
    (False, True)

    Attributes:
        takes_unlabelled: `fit` also gets the rows that have no label, and may get no others.
        inverse_temperature: Logits are the scores times this. `None` means that no fit has calibrated them.
    """

    takes_unlabelled: ClassVar[bool] = False

    inverse_temperature: float | None = None

    @property
    def chooses(self) -> bool:
        """Whether `fit` picks a setting by held-out error, which `settled` then fixes."""
        return False

    def split(self) -> tuple[Stage | None, Stage]:
        """The part that makes features, if the head has one, and the rest. Both take its whole state."""
        return None, self

    def score(self, state: PyTree, data: Data) -> float:
        """The task's metric, such as accuracy."""
        return _mean_metric(self, state, data)

    def probabilities(self, scores: Scores, task: Task) -> Scores:
        return task.probabilities((self.inverse_temperature or _UNCALIBRATED) * scores.astype(np.float64))


def split_head(stage: Stage) -> tuple[Stage | None, Stage]:
    return stage.split() if isinstance(stage, Head) else (None, stage)


def score_of(stage: Stage, state: PyTree, data: Data) -> float:
    """What a search maximises when this stage comes last."""
    return stage.score(state, data) if isinstance(stage, SelfScoring) else _mean_metric(stage, state, data)


def _mean_metric(stage: Stage, state: PyTree, data: Data) -> float:
    outputs = stage.transform(state, data := data.labelled()).array()
    if outputs.shape[1:] != (len(data.classes),):
        raise InputError(f"{type(stage).__name__} gives no score for each class. End with a head: sj.ELM().")
    return float(np.mean(data.task.metric(outputs, data.targets))) if np.isfinite(outputs).all() else np.nan
