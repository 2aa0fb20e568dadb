"""Scoring a model on labelled images."""

import os
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from scenejax.apps.runs.experiment import Experiment, Outcome, Results
from scenejax.apps.runs.study import examples
from scenejax.data.dataset import Data
from scenejax.data.sources import load as load_data
from scenejax.data.splits import given_test, require_classes
from scenejax.model.evaluation import Evaluation, calibration_error
from scenejax.model.fitted import Model
from scenejax.model.predictions import Predictions
from scenejax.model.storage import load, model_digest
from scenejax.report.page import Example
from scenejax.report.scored import scored_page, scored_table

SHOWN = 12


@dataclass(frozen=True)
class Scoring(Experiment):
    """What `scenejax evaluate` does. Of data that comes with a test split, it scores that part."""

    model: str = ""
    source: str = ""
    skip_unreadable: bool = False

    def summary(self, results: Results) -> str:
        return scored_table(results)

    def run(self, workdir: str | os.PathLike) -> Results:
        began, model = time.monotonic(), load(self.model)
        data = load_data(self.source, preparation=model.preparation, skip_unreadable=self.skip_unreadable)
        require_classes(data, least=1)
        data = data.labelled()
        has_test = (in_test := given_test(data)).any()
        test = (data.take(in_test) if has_test else data).relabelled(model.classes)
        summary = f"{len(test)} images{', the test part of the data' * bool(has_test)}."
        summary += f" {len(data.skipped)} unreadable files were skipped." * bool(data.skipped)
        facts = {
            "source": self.source,
            "credit": None,
            "classes": model.classes,
            "skipped": data.skipped,
            "summary": summary,
        }

        def work(folder: Path) -> Outcome:
            started = time.monotonic()
            results, mistakes = scored(model, model.assess(test), test, "given test split")
            return results | {"seconds": time.monotonic() - started, "data": facts}, partial(
                scored_page, mistakes=mistakes
            )

        return self.in_run_folder(
            workdir, {"model": model_digest(self.model), "test": test.digest}, work, began
        )


def scored(model: Model, answers: Predictions, test: Data, how: str) -> tuple[Results, list[Example]]:
    evaluation, sure = Evaluation(model.classes, test.labels, answers.probabilities), ~answers.unsure
    trust = {
        "estimated_by": how,
        "calibration_error": calibration_error(answers.confidence, evaluation.correct),
        "unsure": float(answers.unsure.mean()),
        "accuracy_when_sure": float(evaluation.correct[sure].mean()) if sure.any() else None,
    }
    results = {"test": evaluation.to_json() | trust, "stages": model.description}
    return results, examples(evaluation, test, evaluation.mistakes(SHOWN))
