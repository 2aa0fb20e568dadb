"""Accuracy on 15-Scene's indoor, outdoor and mixed classes."""

import numpy as np

from scenejax.apps.compare_restorers.breakdowns import rows_by_kind
from scenejax.model.evaluation import Evaluation


def accuracy_by_kind(*splits: Evaluation) -> dict[str, float]:
    """Over the test images of all the splits. It is empty unless every class is one of 15-Scene's."""
    each = [rows_by_kind(split) for split in splits]
    correct = np.concatenate([split.correct for split in splits])
    rows = {kind: np.concatenate([one[kind] for one in each]) for kind in each[0]}
    is_covered = np.any(list(rows.values()), 0).all()
    return {kind: float(correct[some].mean()) for kind, some in rows.items() if is_covered and some.any()}
