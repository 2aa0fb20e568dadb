"""Does restoring poor images make them easier to classify?"""

import logging
import os
from dataclasses import asdict
from functools import partial
from pathlib import Path

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from scenejax.apps.compare_restorers.breakdowns import breakdowns
from scenejax.apps.compare_restorers.grid import Condition, QualityGrid
from scenejax.apps.compare_restorers.trials import Trials, example
from scenejax.apps.runs.experiment import Results
from scenejax.apps.runs.study import Parts
from scenejax.data.dataset import Data
from scenejax.model.evaluation import Evaluation, paired_difference
from scenejax.model.storage import save
from scenejax.runtime.batching import release_free_memory
from scenejax.runtime.run_folder import claim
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
        return compare_in_folder(key, parts, grid, None)
    settings = {"study": "compare_restorers", "key": jax.random.key_data(key).tolist(), "grid": asdict(grid)}
    with claim(folder, "config.json", settings | {"digests": parts.digests()}) as claimed:
        return compare_in_folder(key, parts, grid, claimed)


def compare_in_folder(key: PRNGKeyArray, parts: Parts, grid: QualityGrid, folder: Path | None) -> Results:
    """`compare_restorers`, for a folder that the caller has claimed."""
    test, journal = parts.test, Journal(folder)
    trials, one_hot = Trials(key, grid, parts), np.eye(len(test.classes), dtype=np.float32)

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
