"""The MPSO paper's breakdowns of a gain in accuracy: by kind of scene, by image quality, and by class."""

from dataclasses import replace

import numpy as np

from scenejax.apps.runs.experiment import Results
from scenejax.data.dataset import Data
from scenejax.model.evaluation import Evaluation, paired_difference
from scenejax.ops.pixels import sharpness

# The classes of 15-Scene.
_KINDS = {
    "indoor": ("bedroom", "kitchen", "livingroom", "office"),
    "mixed": ("industrial", "store"),
    "outdoor": (
        "coast",
        "forest",
        "highway",
        "insidecity",
        "mountain",
        "opencountry",
        "street",
        "suburb",
        "tallbuilding",
    ),
}


def rows_by_kind(evaluation: Evaluation) -> dict[str, np.ndarray]:
    names = np.char.lower(np.array(evaluation.classes))[evaluation.labels]
    return {kind: np.isin(names, members) for kind, members in _KINDS.items()}


def breakdowns(restored: Evaluation, unrestored: Evaluation, test: Data) -> Results:
    """Better and poorer halves go by the user's rating if there is one, and else by measured sharpness."""
    is_rated = test.quality is not None and np.isfinite(test.quality).any()
    rating = np.asarray(test.quality if is_rated else test.map(sharpness).array())
    middle = np.nanmedian(rating)
    # With few distinct ratings, the median can be the highest one.
    better = rating > middle if (rating > middle).any() else rating == middle
    parts = {
        "kind": rows_by_kind(restored),
        "rating" if is_rated else "sharpness": {"better": better, "poorer": ~better & np.isfinite(rating)},
        "class": {name: test.labels == label for label, name in enumerate(test.classes)},
    }

    def compare(rows: np.ndarray) -> Results:
        first, second = (
            replace(e, labels=e.labels[rows], scores=e.scores[rows]) for e in (restored, unrestored)
        )
        gain = paired_difference(first, second)._asdict()
        return {"images": int(rows.sum()), "with": first.accuracy, "without": second.accuracy, "gain": gain}

    tables = {
        by: {name: compare(rows) for name, rows in each.items() if rows.any()} for by, each in parts.items()
    }
    return {by: table for by, table in tables.items() if table}
