"""Does restoring poor images make them easier to classify?"""

import logging
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path

import jax
import numpy as np
from jaxtyping import PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.data.decoding import Preparation
from scenejax.model.evaluation import Evaluation, paired_difference
from scenejax.model.fitted import Model
from scenejax.model.storage import save
from scenejax.recipes.quality import Condition, QualityGrid
from scenejax.report.quality import quality_page, quality_table
from scenejax.runtime.batching import release_free_memory
from scenejax.stages.base import Stage
from scenejax.stages.checks import require_whole
from scenejax.stages.compose import Chain, chain
from scenejax.stages.held_out import smoothed_accuracy
from scenejax.stages.joint import JointSRCNN
from scenejax.stages.simple import Identity
from scenejax.studies.breakdowns import breakdowns
from scenejax.studies.experiment import Outcome, Results
from scenejax.studies.study import Parts, Study
from scenejax.tuning.journal import Journal

_BASELINES = ("clean_trained", "degraded_trained")


@dataclass(frozen=True)
class _Classifier:
    """Features fitted on training images, and a head with its ridge chosen on validation images."""

    pipeline: Chain
    state: PyTree
    final: PyTree

    @staticmethod
    def of(key: PRNGKeyArray, pipeline: Chain, sources: list[Parts], judge: Data) -> "_Classifier":
        """Trains on all the `sources` together. The final head learns from their validation images too."""
        train, validation = (reduce(Data.join, side) for side in list(zip(*sources, strict=True))[:2])
        features, head = pipeline["features"], pipeline["head"]
        state = features.fit(key, train)[0]
        train, validation, judge = (
            features.transform(state, each).cached() for each in (train, validation, judge)
        )
        first, info = head.fit(key, replace(train, validation=judge))
        final = head.settled(info).fit(key, train.join(validation))[0]
        return _Classifier(
            pipeline.settled({"head": info}),
            {"features": state, "head": first},
            {"features": state, "head": final},
        )

    def row(self, shown: Parts) -> Results:
        validation = self.pipeline.transform(self.state, shown.validation).array()
        predictions = self.pipeline.transform(self.final, shown.test).array().argmax(1)
        return {
            "validation": smoothed_accuracy(validation, shown.validation.labels),
            "predictions": predictions.tolist(),
        }


class _Trials:
    """Fits on one split. What several rows need is fitted once."""

    def __init__(self, key: PRNGKeyArray, grid: QualityGrid, clean: Parts) -> None:
        self._key, self._grid, self._clean = key, grid, clean
        self._clean_trained: dict[str, _Classifier] = {}

    def _pipeline(self, name: str) -> Chain:
        return chain(features=self._grid.features()[name], head=self._grid.head).suited_to(
            self._clean.train.shape
        )

    def clean_trained(self, name: str) -> _Classifier:
        if name not in self._clean_trained:
            self._clean_trained[name] = _Classifier.of(
                self._key, self._pipeline(name), [self._clean], self._clean.validation
            )
        return self._clean_trained[name]

    def under(self, condition: Condition, model_folder: Path | None) -> Results:
        """Each classifier's rows, and one example image under each restorer."""
        clean, poor = self._clean, Parts(*map(condition, self._clean))
        restored: dict[Stage, tuple[Stage, PyTree, Parts]] = {Identity(): (Identity(), {}, poor)}
        cells, pictures = {}, {"clean": clean, "degraded": poor}
        for name, features in self._grid.features().items():
            plans = {"degraded_trained": (Identity(), [poor]), "augmented": (Identity(), [clean, poor])}
            for label, restorer in self._grid.restorers_for(condition, features).items():
                if restorer not in restored:
                    restored[restorer] = self._restore(restorer, poor, restored)
                pictures.setdefault(label, mended := restored[restorer][2])
                plans |= {
                    label: (restorer, [mended]),
                    f"{label}+augmented": (restorer, [clean, poor, mended]),
                }  # type: ignore[dict-item]
            fitted = {"clean_trained": (Identity(), self.clean_trained(name))} | {
                label: (
                    restorer,
                    _Classifier.of(
                        self._key, self._pipeline(name), sources, restored[restorer][2].validation
                    ),
                )
                for label, (restorer, sources) in plans.items()
            }
            cells[name] = {
                label: each.row(restored[restorer][2]) for label, (restorer, each) in fitted.items()
            }
            if model_folder and len(cells) == 1:
                restorer, best = fitted[_chosen(cells[name])]
                stage, state, _ = restored[restorer]
                pipeline, prepare = (
                    chain(restore=stage, **dict(best.pipeline.parts)),
                    Preparation(*clean.train.shape[1:]),
                )
                save(
                    Model(pipeline, {"restore": state, **best.final}, clean.train.classes, prepare),
                    model_folder,
                    overwrite=True,
                )
            logging.getLogger(__name__).info("Done: %s at %s.", name, condition.title)
            release_free_memory()
        examples = {
            label: parts.test.sample(1).map(_thumbnail, images=True).stored()[0].tolist()
            for label, parts in pictures.items()
        }
        return {"cells": cells, "pictures": examples}

    def _restore(self, restorer: Stage, poor: Parts, earlier: dict) -> tuple[Stage, PyTree, Parts]:
        if isinstance(restorer, JointSRCNN) and restorer.restore in earlier:
            state, info = restorer.fit(self._key, poor.train, start=earlier[restorer.restore][1])
        else:
            state, info = restorer.fit(self._key, poor.train)
        return (
            restorer.settled(info),
            state,
            Parts(*(restorer.transform(state, part).cached("Restoring") for part in poor)),
        )


def _thumbnail(images: jax.Array) -> jax.Array:
    top = max(images.shape[1] - 96, 0) // 2
    return images[:, top : top + 96, top : top + 96]


def _chosen(rows: Results) -> str:
    return max(rows, key=lambda name: rows[name]["validation"])


def compare_restorers(
    key: PRNGKeyArray,
    train: Data,
    validation: Data,
    test: Data,
    grid: QualityGrid | None = None,
    folder: Path | None = None,
) -> Results:
    """Test accuracy for each degradation, classifier and restorer, with paired gains over two baselines.

    The images given count as clean. The result has `conditions[title][classifier]["rows"][name]`, and beside
    the rows, the name that validation images chose and the best restorer's breakdowns. With a `folder`, the
    same call goes on from there, and the first choice is saved as its model.
    """
    grid, parts, journal = grid or QualityGrid(), Parts(train, validation, test), Journal(folder)
    trials, one_hot = _Trials(key, grid, parts), np.eye(len(test.classes), dtype=bool)

    def scored(row: Results) -> Evaluation:
        return Evaluation(test.classes, test.labels, one_hot[row["predictions"]])

    def summed_up(rows: Results, poor: Data) -> Results:
        tests, table = {name: scored(row) for name, row in rows.items()}, {}
        for position, (name, each) in enumerate(tests.items()):
            gains = {base: paired_difference(each, tests[base])._asdict() for base in _BASELINES[:position]}
            table[name] = {"accuracy": each.accuracy, "validation": rows[name]["validation"], "gains": gains}
        best = _chosen(
            {name: row for name, row in rows.items() if name not in _BASELINES and "augmented" not in name}
        )
        parts = breakdowns(tests[best], tests["degraded_trained"], poor)
        return {"rows": table, "chosen": _chosen(rows), "best_restorer": best, "breakdowns": parts}

    clean = journal.once(
        "clean", lambda: {name: trials.clean_trained(name).row(parts) for name in grid.classifiers}
    )
    conditions, pictures = {}, {}
    for number, condition in enumerate(grid.conditions()):
        model_folder = folder / "model" if folder and not number else None
        entry = journal.once(condition.title, partial(trials.under, condition, model_folder))
        conditions[condition.title] = {
            name: summed_up(rows, condition(test)) for name, rows in entry["cells"].items()
        }
        pictures[condition.title] = {
            label: np.array(image, np.uint8) for label, image in entry["pictures"].items()
        }
    accuracies = {name: scored(row).accuracy for name, row in clean.items()}
    return {"seconds": journal.seconds, "clean": accuracies, "conditions": conditions, "pictures": pictures}


@dataclass(frozen=True)
class QualityStudy(Study):
    """`test`, `methods` and the model are those of the first classifier at the first degradation.

    Attributes:
        training_images, test_images: The most of each to use, spread over the classes. `None` is all.
    """

    grid: QualityGrid = field(default_factory=QualityGrid)
    training_images: int | None = 1200
    test_images: int | None = 900

    def parts(self) -> Parts:
        require_whole(
            self,
            *(name for name in ("training_images", "test_images") if getattr(self, name) is not None),
            least=20,
        )
        train, validation, test = super().parts()
        most = self.training_images or len(train)
        share = min(most / len(train), 1)
        return Parts(
            train.sample(most),
            validation.sample(round(share * len(validation)) or 1),
            test.sample(self.test_images or len(test)),
        )

    def perform(self, parts: Parts, folder: Path) -> Outcome:
        results = compare_restorers(jax.random.key(self.seed), *parts, self.grid, folder)
        first = next(iter(results["conditions"].values()))[self.grid.classifiers[0]]
        test = {"accuracy": first["rows"][first["chosen"]]["accuracy"], "images": len(parts.test)}
        page = partial(quality_page, pictures=results.pop("pictures"))
        return results | {"test": test, "methods": first["rows"]}, page

    def summary(self, results: Results) -> str:
        return quality_table(results)
