"""One draw of the study: a pool whose labels are hidden, and someone who reveals them when asked."""

from dataclasses import replace

import numpy as np
from jaxtyping import PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.methods.few_labels.stage import FewLabelELM
from scenejax.recipes.suggesting import suggest


def with_long_tail(data: Data, shares: np.ndarray, random: np.random.Generator) -> Data:
    """Keeps this share of each class, and at least one image."""
    members = (random.permutation(np.flatnonzero(data.labels == label)) for label in range(len(shares)))
    kept = [rows[: max(round(share * len(rows)), 1)] for rows, share in zip(members, shares, strict=True)]
    return data.take(np.sort(np.concatenate(kept)))


def with_strangers(data: Data, strangers: np.ndarray) -> Data:
    """The images of these classes stay, but belong to no class, so nobody can label them."""
    others = tuple(name for label, name in enumerate(data.classes) if label not in strangers)
    return data.with_labels(np.isin(data.labels, strangers), None).relabelled(others)


def revealed(pool: Data, rows: np.ndarray) -> Data:
    return pool.with_labels(np.setdiff1d(np.arange(len(pool)), rows), None)


def random_rows(pool: Data, count: int, random: np.random.Generator) -> np.ndarray:
    """`count` of each class. A user could not draw them so evenly, so this favours random labels."""
    order = random.permutation(len(pool))
    return np.concatenate([order[pool.labels[order] == label][:count] for label in range(len(pool.classes))])


def chosen_rows(key: PRNGKeyArray, head: FewLabelELM, pool: Data, rounds: int) -> np.ndarray:
    """What `suggest` asks for, in rounds of as many images as there are classes. A stranger costs a turn."""
    asked, pool = np.zeros(0, int), replace(pool, validation=None)
    for _ in range(rounds):
        found = suggest(key, revealed(pool, asked), len(pool.classes), skip=asked, pipeline=head)
        asked = np.concatenate([asked, found.rows])
    return asked
