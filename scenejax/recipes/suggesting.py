"""Which images to label next."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.data.labels.class_list import ClassesLike
from scenejax.errors import InputError
from scenejax.methods.few_labels.choosing import MOST_CHOSEN, candidates, cover, open_rows, worth
from scenejax.methods.few_labels.stage import FewLabelELM
from scenejax.recipes.few_labels import Source, few_label_pipeline, gather
from scenejax.stages.base import Stage
from scenejax.stages.compose import Chain, as_chain, fit_part

Chances = Float[np.ndarray, "n classes"]


class Suggestions(NamedTuple):
    """Images to label, the most useful first.

    Attributes:
        rows: Their numbers in the data, as `Data.with_labels` takes them.
        paths: Their files, or their names if they have none.
        guesses: The class that each seems to be, or an empty text. A guess is not a label.
    """

    rows: Int[np.ndarray, " count"]
    paths: list[str]
    guesses: list[str]


def suggest(
    key: PRNGKeyArray,
    data: Source,
    count: int,
    *,
    classes: ClassesLike | None = None,
    about: str | None = None,
    unlabelled: Source | None = None,
    random: bool = False,
    skip: Int[np.ndarray, " skipped"] | list[int] | None = None,
    pipeline: Stage | None = None,
) -> Suggestions:
    """The unlabelled images that would teach a model most: typical of many others, and not yet understood.

    No two are near-copies, and none is one of a labelled image. There may be fewer than `count`.

    >>> pile = train.with_labels(np.arange(16, len(train)), None)
    >>> len(sj.suggest(key, pile, 5, pipeline=sj.chain(sj.Shrink(8), sj.FewLabelELM())).rows)
    5

    Args:
        data, classes, about, unlabelled: As for `sj.train`.
        random: Draw them at random, with no guesses, for a fair test of a model.
        skip: Rows that have been looked at already, and that got no label.
        pipeline: In place of SigLIP 2 under a `FewLabelELM`. If `data` holds features, give just the head.
    """
    require_count(count, random)
    data, descriptions = gather(data, classes, unlabelled)
    data, is_taken = replace(data, validation=None), data.is_labelled.copy()
    is_taken[[] if skip is None else skip] = True
    if random:
        # Another stream, or a test sample would be the first of the candidates for training.
        rows = open_rows(jax.random.fold_in(key, 1), data, is_taken)[:count]
        guesses = [""] * len(rows)
    else:
        labels = int(data.is_labelled.sum())
        chain = as_chain(
            pipeline or few_label_pipeline(about=about, descriptions=descriptions, labels=labels)
        )
        rows = candidates(open_rows(key, data, is_taken), count, len(data.classes))
        places, guesses = _most_useful(key, chain, data, rows, np.flatnonzero(is_taken), count)
        rows = rows[places]
    return Suggestions(rows, (data.names if data.files is None else data.files)[rows].tolist(), guesses)


def require_count(count: int, random: bool) -> None:
    if count < 1 or (count > MOST_CHOSEN and not random):
        raise InputError(f"Asked for {count} images. Ask for 1 to {MOST_CHOSEN}, or for more random ones.")


def _most_useful(
    key: PRNGKeyArray, pipeline: Chain, data: Data, rows: np.ndarray, taken: np.ndarray, count: int
) -> tuple[np.ndarray, list[str]]:
    """Places in `rows`, and their guesses. Only these rows and the taken ones need features."""
    if not len(rows):
        return rows, []
    front, (_, head) = Chain(pipeline.parts[:-1]), pipeline.parts[-1]
    some = data.take(np.concatenate([rows, taken]))
    features = front.transform(front.fit(key, some)[0], some).cached()
    offered, seen = features.take(np.arange(len(rows))), features.take(np.arange(len(rows), len(some)))
    guess = fit_guesser(key, head, features)
    chances = guess(offered) if guess else None
    places = choose(offered, seen, chances, count)
    if chances is None:
        return places, [""] * len(places)
    return places, [data.classes[best] for best in chances[places].argmax(1)]


def fit_guesser(key: PRNGKeyArray, head: Stage, features: Data) -> Callable[[Data], Chances] | None:
    """From features to probabilities, or `None` while neither names nor labels tell two classes apart."""
    has_names = isinstance(head, FewLabelELM) and head.names
    if len(features.classes if has_names else np.unique(features.labels[features.is_labelled])) < 2:
        return None
    state, info = fit_part(head, key, features)
    settled = as_chain(head.settled(info)).head
    return lambda some: settled.probabilities(head.transform(state, some).array(), features.task)


def choose(offered: Data, seen: Data, chances: Chances | None, count: int) -> Int[np.ndarray, " count"]:
    """The places in `offered` that are most worth labelling, once the user has looked at `seen`."""
    # With no label yet, the typical images of each class are worth most, however sure the names seem.
    if chances is None or not seen.is_labelled.any():
        return cover(offered, seen, np.ones(len(offered)), count)
    return cover(offered, seen, worth(chances), count)
