"""Honest predictions for training images: each comes from a head that saw neither it nor its copies."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.model.familiarity import familiarity, is_unfamiliar
from scenejax.model.predictions import Predictions
from scenejax.runtime.progress import progress_bar
from scenejax.stages.compose import fit_part
from scenejax.stages.head import Head
from scenejax.stages.held_out import balanced_folds, inverse_temperature

MOST_FOLDS = 5
# A label is doubted only if its class keeps this many other groups, and another is this many times as likely.
_LEAST_GROUPS, _LEAST_ODDS = 5, 20
_LEAST_CLARITY = 0.8


class CrossValidation(NamedTuple):
    """`rows` are places among the labelled images. A class that lies in one fold is left out."""

    rows: Int[np.ndarray, " scored"]
    scores: Float[np.ndarray, "scored classes"]
    answers: Predictions
    folds: int


def cross_validate(key: PRNGKeyArray, head: Head, features: Data) -> CrossValidation:
    """Fits `head` again for each fold, on `features` that no label has shaped."""
    labelled = features.labelled()
    fold_of, is_scored = balanced_folds(labelled, MOST_FOLDS)
    scores = np.zeros((len(labelled), len(features.classes)), np.float32)
    chances, unfamiliar = np.zeros(scores.shape), np.zeros(len(labelled), bool)
    folds = np.unique(fold_of[is_scored])
    with progress_bar("Cross-validating", len(folds)) as bar:
        for fold in folds:
            inside = fold_of == fold
            held = labelled.take(inside)
            rest = features.take(~np.isin(features.groups, held.groups))
            state, info = fit_part(head, key, rest)
            scores[inside] = head.transform(state, held).array()
            chances[inside] = head.settled(info).probabilities(scores[inside], features.task)
            unfamiliar[inside] = is_unfamiliar(familiarity(rest), held.array())
            bar.update()
    answers = Predictions(features.classes, chances[is_scored], unfamiliar[is_scored], features.task)
    return CrossValidation(np.flatnonzero(is_scored), scores[is_scored], answers, len(folds))


def can_cross_validate(data: Data) -> bool:
    return bool(data.is_labelled.any() and balanced_folds(data.labelled(), MOST_FOLDS)[1].any())


def doubted_labels(checked: CrossValidation, features: Data) -> Int[np.ndarray, " doubted"]:
    """The places in `checked` whose labels there is real evidence against, the worst first.

    Such an image looks like another class about as clearly as most look like their own. Hard cases do not.
    """
    features = features.labelled()
    scored = features.take(checked.rows)
    lead = scored.task.margins(checked.scores, scored.targets)
    if not (lead > 0).any():
        return np.zeros(0, int)
    first_of_group = np.unique(features.groups, return_index=True)[1]
    groups = np.bincount(features.labels[first_of_group], minlength=len(features.classes))
    is_doubted: Bool[np.ndarray, " scored"] = (
        (groups[scored.labels] > _LEAST_GROUPS)
        & (-lead * inverse_temperature(checked.scores, scored) > np.log(_LEAST_ODDS))
        & (-lead > _LEAST_CLARITY * np.median(lead[lead > 0]))
    )
    worst_first = np.argsort(lead, kind="stable")
    return worst_first[is_doubted[worst_first]]
