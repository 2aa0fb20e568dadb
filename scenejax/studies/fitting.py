"""A user's own images: checking them, training a model, and scoring one."""

import logging
import os
import shutil
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar

import jax
import numpy as np

from scenejax.data.dataset import Data
from scenejax.data.inspection import check
from scenejax.data.sources import load as load_data
from scenejax.model.evaluation import Evaluation, calibration_error
from scenejax.model.fitted import Model
from scenejax.model.storage import load, model_digest, save
from scenejax.recipes.methods import METHODS, train
from scenejax.report.page import Example
from scenejax.report.scored import scored_page, scored_table
from scenejax.stages.base import require_known
from scenejax.stages.elm import ELM
from scenejax.stages.held_out import margins
from scenejax.studies.experiment import Experiment, Outcome, Results
from scenejax.studies.study import Parts, Study, examples

_SHOWN = 12


@dataclass(frozen=True)
class FitStudy(Study):
    """What `scenejax fit` does. `method` and `minutes` are as for `recipes.methods.train`."""

    needs_validation: ClassVar[bool] = False

    method: str = "auto"
    minutes: float | None = None

    def __post_init__(self) -> None:
        require_known(self.method, list(METHODS), "method")

    def summary(self, results: Results) -> str:
        return scored_table(results)

    def perform(self, images: Data, parts: Parts, folder: Path) -> Outcome:
        began, key = time.monotonic(), jax.random.key(self.seed)
        findings = check(images).findings
        for finding in findings:
            logging.getLogger(__name__).warning(finding.sentence)
        data = replace(parts.train, validation=parts.validation if len(parts.validation) else None)
        model, features, found = train(
            key, data, self.method, minutes=self.minutes, images=len(images), folder=folder
        )
        save(model, folder / "model", overwrite=True)
        shutil.rmtree(folder / "checkpoints", ignore_errors=True)
        results, mistakes = _scored(model, parts.test)
        doubted = _doubted_labels(key, features, images)
        results |= {
            "seconds": time.monotonic() - began,
            "method": self.method,
            "checks": [finding._asdict() for finding in findings],
            "doubted_labels": [
                {"name": e.name, "label": e.truth, "looks_like": e.prediction} for e in doubted
            ],
            **({"search": found.to_json()} if found else {}),
        }
        return results, partial(scored_page, mistakes=mistakes, doubted=doubted)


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
        data = load_data(self.source, model.preparation.size, skip_unreadable=self.skip_unreadable)
        has_test = (in_test := np.asarray(data.splits) == "test").any()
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
            results, mistakes = _scored(model, test)
            return results | {"seconds": time.monotonic() - started, "data": facts}, partial(
                scored_page, mistakes=mistakes
            )

        return self.in_run_folder(
            workdir, {"model": model_digest(self.model), "test": test.digest}, work, began
        )


def _scored(model: Model, test: Data) -> tuple[Results, list[Example]]:
    answers = model.assess(test)
    evaluation, sure = Evaluation(model.classes, test.labels, answers.probabilities), ~answers.unsure
    trust = {
        "calibration_error": calibration_error(answers.confidence, evaluation.correct),
        "unsure": float(answers.unsure.mean()),
        "accuracy_when_sure": float(evaluation.correct[sure].mean()) if sure.any() else None,
    }
    results = {"test": evaluation.to_json() | trust, "stages": model.description}
    return results, examples(evaluation, test, evaluation.mistakes(_SHOWN))


def _doubted_labels(key: jax.Array, features: Data, images: Data) -> list[Example]:
    """Training images that a head which has not seen them gives most firmly to another class."""
    scores = ELM(kernel="rbf", ridge=0.1, standardize=False, hidden=2048).leave_one_out(key, features)
    # The only image of a class can never be recognised without itself.
    lead = margins(scores, features.labels) * (np.bincount(features.labels)[features.labels] > 1)
    worst = np.argsort(lead)[: min(_SHOWN, (lead < 0).sum())]
    evaluation = Evaluation(features.classes, features.labels, scores)
    return examples(evaluation, images.take(images.rows_of(features)), worst)
