"""Checking a user's images, training a model on them, and measuring its accuracy."""

import logging
import shutil
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar

import jax
import numpy as np

from scenejax.apps.evaluate import SHOWN, given_test, scored
from scenejax.apps.runs.experiment import Outcome, Results
from scenejax.apps.runs.study import Parts, Study, examples
from scenejax.data.dataset import Data
from scenejax.data.inspection import blank_images, check
from scenejax.data.splits import require_classes
from scenejax.errors import InputError
from scenejax.methods.heads.elm import ELM
from scenejax.methods.heads.ridge import DEFAULT_RIDGE
from scenejax.model.cross_validation import MOST_FOLDS, cross_validate, doubted_labels
from scenejax.model.evaluation import Evaluation
from scenejax.model.fitted import Model
from scenejax.model.storage import save
from scenejax.recipes.methods import FROZEN_METHODS, METHODS, backbone_names, train
from scenejax.report.scored import scored_page, scored_table
from scenejax.stages.head import Head
from scenejax.stages.held_out import balanced_folds
from scenejax.stages.settings import require_known

_MOST_NESTED_IMAGES = 1000


@dataclass(frozen=True)
class FitStudy(Study):
    """What `scenejax fit` does. `method`, `minutes` and `backbone` are as for `recipes.methods.train`."""

    needs_validation: ClassVar[bool] = False

    method: str = "auto"
    minutes: float | None = None
    backbone: str | None = None

    def __post_init__(self) -> None:
        require_known(self.method, list(METHODS), "method")
        backbone_names(self.backbone, self.method)

    def summary(self, results: Results) -> str:
        return scored_table(results)

    def parts(self, images: Data) -> Parts:
        """Frozen features with no given test split are cross-validated, and all images are for training."""
        blank = blank_images(images)
        # Flat colours that differ can still be told apart, but these are mostly copies of one another.
        if len(blank.cases) > len(images) / 2 > len(np.unique(images.groups)):
            raise InputError(
                f"{blank.sentence} One is {blank.cases[0]}. There is too little left to train on."
            )
        if self.method not in FROZEN_METHODS or given_test(images).any():
            return super().parts(images)
        require_classes(images)
        if not balanced_folds(images, MOST_FOLDS)[1].any():
            raise InputError(
                f"There are too few images to measure an accuracy: the class {images.classes[0]!r} has 1, "
                "not counting copies, and so has every other. Add a different image or video to each class."
            )
        nothing = images.take(np.arange(0))
        return Parts(images, nothing, nothing)

    def perform(self, images: Data, parts: Parts, folder: Path) -> Outcome:
        began, key = time.monotonic(), jax.random.key(self.seed)
        findings = check(images).findings
        for finding in findings:
            logging.getLogger(__name__).warning(finding.sentence)
        data = replace(parts.train, validation=parts.validation if len(parts.validation) else None)
        options = {
            "minutes": self.minutes,
            "backbone": self.backbone,
            "images": len(images),
            "folder": folder,
        }
        model, features, found = train(key, data, self.method, **options)  # type: ignore[arg-type]
        save(model, folder / "model", overwrite=True)
        shutil.rmtree(folder / "checkpoints", ignore_errors=True)

        checked = cross_validate(key, _checking_head(model, features, parts), features)
        shown = images.take(images.rows_of(features)[checked.rows])
        if len(parts.test):
            how = "given test split" if given_test(images).any() else "held-out images"
            results, mistakes = scored(model, model.assess(parts.test), parts.test, how)
        else:
            results, mistakes = scored(model, checked.answers, shown, "cross-validation")
            results["test"]["folds"] = checked.folds
        second_opinion = Evaluation(model.classes, shown.labels, checked.scores)
        doubted = examples(second_opinion, shown, doubted_labels(checked, features)[:SHOWN])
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


def _checking_head(model: Model, features: Data, parts: Parts) -> Head:
    """The head that is fitted for each fold: the model's own if that gives the accuracy, else a quick one."""
    if len(parts.test):
        return ELM(kernel="rbf", ridge=DEFAULT_RIDGE, standardize=False, hidden=2048)
    head = model.head
    # One setting that was chosen on many images flatters no fold, so only few images choose it afresh.
    return (
        head
        if len(features) > _MOST_NESTED_IMAGES
        else head.with_settings({"ridge" if isinstance(head, ELM) else "c": None})
    )
