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
from scenejax.model.heat import heat_of_pixels
from scenejax.model.predictions import Predictions
from scenejax.model.storage import load, model_digest
from scenejax.report.scored import scored_page, scored_table
from scenejax.report.words import model_in_words

SHOWN = 12
# A heat map costs a pass for each place, so the report has a few coarse ones.
_EXPLAINED, _HEAT_PLACES = 2, 4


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
            results, page = scored(model, model.assess(test), test, "given test split")
            return results | {"seconds": time.monotonic() - started, "data": facts}, page

        return self.in_run_folder(
            workdir, {"model": model_digest(self.model), "test": test.digest}, work, began
        )


def scored(model: Model, answers: Predictions, test: Data, how: str) -> tuple[Results, partial[str]]:
    evaluation, sure = Evaluation(model.classes, test.labels, answers.probabilities), ~answers.unsure
    trust = {
        "estimated_by": how,
        "calibration_error": calibration_error(answers.confidence, evaluation.correct),
        "unsure": float(answers.unsure.mean()),
        "accuracy_when_sure": float(evaluation.correct[sure].mean()) if sure.any() else None,
    }
    mistakes, right = examples(evaluation, test, evaluation.mistakes(SHOWN)), test.take(evaluation.correct)
    typical = examples(evaluation, test, test.rows_of(right.sample(_EXPLAINED)))
    explained = [
        (one, heat_of_pixels(model, one.image, one.prediction, _HEAT_PLACES))
        for one in [*typical, *mistakes[:_EXPLAINED]]
    ]
    results = {"test": evaluation.to_json() | trust, **model_facts(model)}
    return results, partial(scored_page, mistakes=mistakes, explained=explained)


def model_facts(model: Model) -> Results:
    return {"model": model_in_words(model), "stages": model.description}
