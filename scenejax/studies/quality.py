"""Does restoring poor images make them easier to classify?"""

import logging
import os
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import ClassVar

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.model.evaluation import Evaluation, paired_difference
from scenejax.model.storage import save
from scenejax.recipes.quality import Condition, QualityGrid
from scenejax.report.quality import quality_page, quality_table
from scenejax.runtime.batching import release_free_memory
from scenejax.runtime.run_folder import claim
from scenejax.stages.checks import require_whole
from scenejax.studies.breakdowns import breakdowns
from scenejax.studies.experiment import Outcome, Results
from scenejax.studies.restorer_trials import Trials, example
from scenejax.studies.study import Parts, Study
from scenejax.tuning.journal import Journal

_BASELINES = ("clean_trained", "degraded_trained")


def _measure(trials: Trials, condition: Condition, name: str, model_folder: Path | None) -> Results:
    fits = trials.rows(condition, name)
    rows = {label: classifier.row(shown.parts) for label, (shown, classifier) in fits.items()}
    if model_folder:
        shown, classifier = fits[_chosen(rows)]
        save(classifier.behind(shown), model_folder, overwrite=True)
    pictures = {
        label: example(fit[0].parts)
        for label, fit in fits.items()
        if "_trained" not in label and "augmented" not in label
    }
    logging.getLogger(__name__).info("Done: %s at %s.", name, condition.title)
    release_free_memory()
    return {"rows": rows, "pictures": {"degraded": example(fits["augmented"][0].parts), **pictures}}


def _chosen(rows: Results) -> str:
    return max(rows, key=lambda name: rows[name]["validation"])


def compare_restorers(
    key: PRNGKeyArray,
    train: Data,
    validation: Data,
    test: Data,
    grid: QualityGrid | None = None,
    folder: str | os.PathLike | None = None,
) -> Results:
    """Test accuracy for each degradation, classifier and restorer, with paired gains over two baselines.

    The images given count as clean. The result has `conditions[title][classifier]["rows"][name]`, and beside
    the rows, the name that validation images chose and the best restorer's breakdowns. With a `folder`, the
    same call goes on from there, and the first choice is saved as its model. Another call is refused there.
    """
    grid, parts = grid or QualityGrid(), Parts(train, validation, test)
    if folder is None:
        return _compare(key, parts, grid, None)
    settings = {"study": "compare_restorers", "key": jax.random.key_data(key).tolist(), "grid": asdict(grid)}
    with claim(folder, "config.json", settings | {"digests": parts.digests()}) as claimed:
        return _compare(key, parts, grid, claimed)


def _compare(key: PRNGKeyArray, parts: Parts, grid: QualityGrid, folder: Path | None) -> Results:
    test, journal = parts.test, Journal(folder)
    trials, one_hot = Trials(key, grid, parts), np.eye(len(test.classes), dtype=bool)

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
    conditions: dict[str, Results] = {}
    pictures: dict[str, dict[str, np.ndarray]] = {}
    for condition in grid.conditions():
        cells: Results = {}
        shown, poor = {"clean": example(parts)}, condition(test)
        for name in grid.classifiers:
            model_folder = folder / "model" if folder and not conditions and not cells else None
            entry = journal.once(
                f"{condition.title}, {name}", partial(_measure, trials, condition, name, model_folder)
            )
            cells[name], shown = summed_up(entry["rows"], poor), shown | entry["pictures"]
        conditions[condition.title] = cells
        pictures[condition.title] = {label: np.array(image, np.uint8) for label, image in shown.items()}
    accuracies = {name: scored(row).accuracy for name, row in clean.items()}
    return {"seconds": journal.seconds, "clean": accuracies, "conditions": conditions, "pictures": pictures}


@dataclass(frozen=True)
class QualityStudy(Study):
    """`test`, `methods` and the model are those of the first classifier at the first degradation.

    Attributes:
        training_images, test_images: The most of each to use, spread over the classes. `None` is all.
    """

    uses_every_image: ClassVar[bool] = False

    grid: QualityGrid = field(default_factory=QualityGrid)
    training_images: int | None = 1200
    test_images: int | None = 900

    def parts(self, images: Data) -> Parts:
        require_whole(
            self,
            *(name for name in ("training_images", "test_images") if getattr(self, name) is not None),
            least=20,
        )
        train, validation, test = super().parts(images)
        most = self.training_images or len(train)
        share = min(most / len(train), 1)
        return Parts(
            train.sample(most),
            validation.sample(round(share * len(validation)) or 1),
            test.sample(self.test_images or len(test)),
        )

    def perform(self, images: Data, parts: Parts, folder: Path) -> Outcome:
        results = _compare(jax.random.key(self.seed), parts, self.grid, folder)
        first = next(iter(results["conditions"].values()))[self.grid.classifiers[0]]
        test = {"accuracy": first["rows"][first["chosen"]]["accuracy"], "images": len(parts.test)}
        page = partial(quality_page, pictures=results.pop("pictures"))
        return results | {"test": test, "methods": first["rows"]}, page

    def summary(self, results: Results) -> str:
        return quality_table(results)
