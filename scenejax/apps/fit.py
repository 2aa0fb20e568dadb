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
from jaxtyping import PRNGKeyArray

from scenejax.apps.evaluate import SHOWN, model_facts, scored
from scenejax.apps.runs.experiment import Outcome, Results
from scenejax.apps.runs.study import Parts, Study, examples
from scenejax.data.dataset import Data
from scenejax.data.inspection import blank_images, check
from scenejax.data.labels.class_list import ClassesLike, parse_classes
from scenejax.data.splits import given_test, require_classes, without_given_test
from scenejax.errors import InputError
from scenejax.methods.heads.elm import ELM
from scenejax.methods.heads.ridge import DEFAULT_RIDGE
from scenejax.model.cross_validation import can_cross_validate, cross_validate, doubted_labels
from scenejax.model.evaluation import Evaluation
from scenejax.model.fitted import Model
from scenejax.model.storage import save
from scenejax.recipes.few_labels import label_counts
from scenejax.recipes.methods import FROZEN_METHODS, METHODS, backbone_names, require_few_label_method, train
from scenejax.report.page import Example
from scenejax.report.scored import MOST_LISTED_CLASSES, scored_table
from scenejax.report.unscored import Guess, ShownClass, unscored_page, unscored_table
from scenejax.stages.head import Head
from scenejax.stages.settings import require_known

_MOST_NESTED_IMAGES = 1000
_GUESSES_SHOWN = 6


@dataclass(frozen=True)
class FitStudy(Study):
    """What `scenejax fit` does. Its settings are those of `recipes.methods.train`."""

    needs_validation: ClassVar[bool] = False

    method: str = "auto"
    minutes: float | None = None
    backbone: str | None = None
    classes: ClassesLike | None = None
    about: str | None = None
    unlabelled: str | None = None

    def __post_init__(self) -> None:
        require_known(self.method, list(METHODS), "method")
        backbone_names(self.backbone, self.method)
        require_few_label_method(self.method, self.about, self.unlabelled)
        if self.classes is not None:
            # A file's content decides the result, and not its name.
            object.__setattr__(self, "classes", parse_classes(self.classes))

    def summary(self, results: Results) -> str:
        return scored_table(results) if "test" in results else unscored_table(results)

    def images(self) -> Data:
        images = self.data.load(self.classes, self.unlabelled)
        require_classes(images, least=0 if self.method == "auto" and len(images.classes) > 1 else 2)
        return images

    def parts(self, images: Data) -> Parts:
        """Frozen features with no given test split are cross-validated, and all images are for training."""
        blank = blank_images(images)
        # Flat colours that differ can still be told apart, but these are mostly copies of one another.
        if len(blank.cases) > len(images) / 2 > len(np.unique(images.groups)):
            raise InputError(
                f"{blank.sentence} One is {blank.cases[0]}. There is too little left to train on."
            )
        nothing = images.take(np.arange(0))
        knows_names = self.method == "auto" and (self.classes or not images.is_labelled.all())
        if knows_names or (self.method in FROZEN_METHODS and not given_test(images).any()):
            train, test = without_given_test(images)
            require_classes(train, least=0)
            return Parts(train, nothing, test)
        return super().parts(images)

    def perform(self, images: Data, parts: Parts, folder: Path) -> Outcome:
        began, key = time.monotonic(), jax.random.key(self.seed)
        findings = check(images).findings
        for finding in findings:
            logging.getLogger(__name__).warning(finding.sentence)
        data = replace(parts.train, validation=parts.validation if len(parts.validation) else None)
        model, features, found = train(
            key,
            data,
            self.method,
            classes=self.classes,
            about=self.about,
            minutes=self.minutes,
            backbone=self.backbone,
            images=len(images),
            folder=folder,
        )
        save(model, folder / "model", overwrite=True)
        shutil.rmtree(folder / "checkpoints", ignore_errors=True)

        results, page = _tested(key, model, features, images, parts) or _guessed(model, features, images)
        facts = model.info[model.pipeline.names[-1]]
        return results | {
            "seconds": time.monotonic() - began,
            "method": self.method,
            "labels": int(data.with_validation_joined().is_labelled.sum()),
            "unlabelled_from": self.unlabelled,
            "checks": [finding._asdict() for finding in findings],
            **({"few_labels": facts} if model.head.takes_unlabelled else {}),
            **({"search": found.to_json()} if found else {}),
        }, page


def _tested(key: PRNGKeyArray, model: Model, features: Data, images: Data, parts: Parts) -> Outcome | None:
    """The accuracy and the doubted labels, or `None` if no labelled image can be held out."""
    doubted: list[Example] = []
    if can_cross_validate(features):
        checked = cross_validate(key, _checking_head(model, features, parts), features)
        shown = images.take(images.rows_of(features.labelled())[checked.rows])
        second_opinion = Evaluation(model.classes, shown.labels, checked.scores)
        doubted = examples(second_opinion, shown, doubted_labels(checked, features)[:SHOWN])
    elif not len(parts.test):
        return None
    if len(parts.test):
        how = "given test split" if given_test(images).any() else "held-out images"
        results, page = scored(model, model.assess(parts.test), parts.test, how)
    else:
        results, page = scored(model, checked.answers, shown, "cross-validation")
        unscored = [name for name, count in zip(model.classes, label_counts(shown), strict=True) if not count]
        results["test"] |= {"folds": checked.folds, "unscored_classes": unscored}
    results["doubted_labels"] = [
        {"name": e.name, "label": e.truth, "looks_like": e.prediction} for e in doubted
    ]
    return results, partial(page, doubted=doubted)


def _guessed(model: Model, features: Data, images: Data) -> Outcome:
    """How many unlabelled images each class is guessed for, with the surest and the least sure of them."""
    pool, chances = features.take(~features.is_labelled), np.zeros((0, len(model.classes)))
    if len(pool):
        scores = model.head.transform(model.state[model.pipeline.names[-1]], pool).array()
        chances = model.head.probabilities(scores, model.task)
    pool, surest_first = images.take(images.rows_of(pool)), np.argsort(-chances.max(1), kind="stable")
    members = {
        name: surest_first[chances.argmax(1)[surest_first] == n] for n, name in enumerate(model.classes)
    }

    def guesses(rows: np.ndarray) -> list[Guess]:
        return [Guess(pool.stored(row[None])[0], pool.names[row], chances[row].max()) for row in rows]

    shown = [
        ShownClass(name, guesses(rows[:_GUESSES_SHOWN]), guesses(rows[_GUESSES_SHOWN:][-_GUESSES_SHOWN:]))
        for name, rows in list(members.items())[: MOST_LISTED_CLASSES * bool(len(pool))]
    ]
    results = {"guessed": {name: len(rows) for name, rows in members.items()}, **model_facts(model)}
    return results, partial(unscored_page, shown=shown)


def _checking_head(model: Model, features: Data, parts: Parts) -> Head:
    """The head that is fitted for each fold: the model's own if that gives the accuracy, else a quick one."""
    if len(parts.test):
        return ELM(kernel="rbf", ridge=DEFAULT_RIDGE, standardize=False, hidden=2048)
    head = model.head
    if head.takes_unlabelled:
        return head.with_settings({"inverse_temperature": None})
    # One setting that was chosen on many images flatters no fold, so only few images choose it afresh.
    is_large = len(features) > _MOST_NESTED_IMAGES
    return head if is_large else head.with_settings({"ridge" if isinstance(head, ELM) else "c": None})
