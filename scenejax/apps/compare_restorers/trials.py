"""The fits behind the study of restoration: each way to train a classifier for one kind of poor image."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from jaxtyping import PRNGKeyArray, PyTree

from scenejax.apps.compare_restorers.grid import Condition, QualityGrid
from scenejax.apps.runs.experiment import Results
from scenejax.apps.runs.study import Parts
from scenejax.data.dataset import Data
from scenejax.methods.restore.joint import JointSRCNN
from scenejax.model.fitted import Model, model_of
from scenejax.stages.base import Stage
from scenejax.stages.compose import Chain, chain
from scenejax.stages.held_out import smoothed_accuracy
from scenejax.stages.simple import Identity


class Restored(NamedTuple):
    """A fitted restorer, and the images after it."""

    stage: Stage
    state: PyTree
    parts: Parts


@dataclass(frozen=True)
class Classifier:
    """Features and head. `state` has not seen the validation images; the head in `final` has."""

    pipeline: Chain
    state: PyTree
    final: PyTree

    @staticmethod
    def of(key: PRNGKeyArray, pipeline: Chain, sources: list[Parts]) -> "Classifier":
        """Trains on all the `sources` together. The last one's validation images choose the ridge."""
        features, head = pipeline["features"], pipeline["head"]
        state = features.fit(key, reduce(Data.join, [parts.train for parts in sources]))[0]
        trains = [features.transform(state, parts.train).cached() for parts in sources]
        validations = [features.transform(state, parts.validation).cached() for parts in sources]
        first, info = head.fit(key, replace(reduce(Data.join, trains), validation=validations[-1]))
        final = head.settled(info).fit(key, reduce(Data.join, trains + validations))[0]
        states = ({"features": state, "head": each} for each in (first, final))
        return Classifier(pipeline.settled({"head": info}), *states)

    def row(self, shown: Parts) -> Results:
        validation = self.pipeline.transform(self.state, shown.validation).array()
        predictions = self.pipeline.transform(self.final, shown.test).array().argmax(1)
        score = smoothed_accuracy(validation, shown.validation)
        return {"validation": score, "predictions": predictions.tolist()}

    def behind(self, restored: Restored) -> Model:
        pipeline = chain(restore=restored.stage, **dict(self.pipeline.parts))
        return model_of(pipeline, {"restore": restored.state, **self.final}, {}, restored.parts.train)


class Trials:
    """Fits on one split. What several rows need is fitted once."""

    def __init__(self, key: PRNGKeyArray, grid: QualityGrid, clean: Parts) -> None:
        self._key, self._grid, self._clean = key, grid, clean
        self._clean_trained: dict[str, Classifier] = {}
        self._condition: Condition | None = None
        self._restored: dict[Stage, Restored] = {}

    def clean_trained(self, name: str) -> Classifier:
        if name not in self._clean_trained:
            self._clean_trained[name] = self._train(name, self._clean)
        return self._clean_trained[name]

    def rows(self, condition: Condition, name: str) -> dict[str, tuple[Restored, Classifier]]:
        """For each row of one classifier's table: the images that it is shown, and its fit."""
        if condition != self._condition:
            degraded = Parts._make(condition(part) for part in self._clean)
            self._condition, self._restored = condition, {Identity(): Restored(Identity(), {}, degraded)}
        clean, poor = self._clean, self._restored[Identity()]
        rows = {
            "clean_trained": (poor, self.clean_trained(name)),
            "degraded_trained": (poor, self._train(name, poor.parts)),
            "augmented": (poor, self._train(name, clean, poor.parts)),
        }
        for label, restorer in self._grid.restorers_for(condition, self._grid.features()[name]).items():
            mended = self._restore(restorer)
            rows[label] = mended, self._train(name, mended.parts)
            rows[f"{label}+augmented"] = mended, self._train(name, clean, poor.parts, mended.parts)
        return rows

    def _train(self, name: str, *sources: Parts) -> Classifier:
        pipeline = chain(features=self._grid.features()[name], head=self._grid.head)
        return Classifier.of(self._key, pipeline.suited_to(self._clean.train.shape), list(sources))

    def _restore(self, restorer: Stage) -> Restored:
        if restorer not in self._restored:
            poor = self._restored[Identity()].parts
            if isinstance(restorer, JointSRCNN):
                state, info = restorer.fit(self._key, poor.train, self._restore(restorer.restore).state)
            else:
                state, info = restorer.fit(self._key, poor.train)
            mended = Parts._make(restorer.transform(state, part).cached("Restoring") for part in poor)
            self._restored[restorer] = Restored(restorer.settled(info), state, mended)
        return self._restored[restorer]


def example(parts: Parts) -> list:
    """The middle of one test image, as JSON can hold it."""
    image = parts.test.stored(np.arange(1))[0]
    top = max(len(image) - 96, 0) // 2
    return image[top : top + 96, top : top + 96].tolist()
