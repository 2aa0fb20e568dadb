"""What the model makes of the labels so far: its guesses, the images to ask about, and its accuracy."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray

from scenejax.apps.label.session import Snapshot
from scenejax.data.dataset import Data
from scenejax.data.splits import without_given_test
from scenejax.methods.few_labels.choosing import candidates, open_rows
from scenejax.methods.few_labels.names import unit_embeddings
from scenejax.methods.pretrained.text import embed_texts
from scenejax.model.evaluation import Evaluation
from scenejax.recipes.suggesting import choose, fit_guesser
from scenejax.runtime.seeding import host_random
from scenejax.stages.base import Stage
from scenejax.stages.features import in_parts

LEAST_CHECKED = 20
_GUESSES, _ASKED = 3, 40
# The page's model learns from a sample of a larger pile, so that a refit takes about a second.
_MOST_POOL, _MOST_LABELS = 5000, 10_000
_MOST_GROUPS, _SHOWN_A_GROUP, _MOST_FOUND = 40, 8, 300


class Advice(NamedTuple):
    """`guesses` has each image's likeliest classes, as places in `classes`, or −1 if it has no guess yet."""

    classes: tuple[str, ...]
    guesses: Int[np.ndarray, "images 3"]
    chances: Float[np.ndarray, "images 3"]
    asked: list[int]
    accuracy: dict[str, float] | None = None

    @staticmethod
    def empty(images: int) -> "Advice":
        return Advice((), np.full((images, _GUESSES), -1), np.zeros((images, _GUESSES)), [])


def advise(key: PRNGKeyArray, head: Stage, features: Data, now: Snapshot) -> Advice:
    """The model sees neither the images of the random check nor their copies."""
    marks = [now.marks[image] for image in features.names]
    is_held = [mark.is_held_out for mark in marks]
    data = replace(features, classes=tuple(sorted(now.classes)), splits=np.where(is_held, "test", "train"))
    data = data.with_labels(np.arange(len(data)), [mark.label or None for mark in marks])
    (train, held), advice = without_given_test(data), Advice.empty(len(now.files))
    if not len(train):
        return advice

    is_seen = np.array([now.marks[image].is_seen for image in train.names])
    order = host_random(key).permutation(len(train))
    labelled, pool = order[train.is_labelled[order]], order[~train.is_labelled[order]]
    sample = train.take(np.sort(np.concatenate([labelled[:_MOST_LABELS], pool[:_MOST_POOL]]))).cached()
    offered = train.take(candidates(open_rows(key, train, is_seen), _ASKED, len(data.classes))).cached()
    chances = None
    if guess := fit_guesser(key, head, sample):
        everyone = np.concatenate([guess(part) for part in in_parts(data)])
        best = np.argsort(-everyone, 1, kind="stable")[:, :_GUESSES]
        advice.guesses[data.names, : best.shape[1]] = best
        advice.chances[data.names, : best.shape[1]] = np.take_along_axis(everyone, best, 1)
        chances, held = everyone[data.rows_of(offered)], held.labelled()
        accuracy = _accuracy(held, everyone[data.rows_of(held)])
        advice = advice._replace(classes=data.classes, accuracy=accuracy)
    if not len(offered):
        return advice
    places = choose(offered, train.take(is_seen), chances, _ASKED)
    return advice._replace(asked=offered.names[places].tolist())


def _accuracy(held: Data, chances: np.ndarray) -> dict[str, float] | None:
    if len(held) < LEAST_CHECKED:
        return None
    result = Evaluation(held.classes, held.labels, chances)
    low, high = result.interval
    return {"share": result.accuracy, "low": low, "high": high, "images": len(held)}


def similar_groups(key: PRNGKeyArray, features: Data) -> list[tuple[float, list[int]]]:
    """Groups by k-means, the largest first: each one's share of the images, and its most typical ones."""
    from sklearn.cluster import KMeans  # Slow to import.

    some = features.take(open_rows(key, features, np.zeros(len(features), bool))[:_MOST_POOL])
    if not len(some):
        return []
    rows, count = unit_embeddings(some.array()), int(np.clip(np.sqrt(len(some)), 1, _MOST_GROUPS))
    distances = KMeans(count, n_init=1, random_state=0).fit_transform(rows)
    central_first, group_of = np.argsort(distances.min(1)), distances.argmin(1)
    groups = [central_first[group_of[central_first] == group] for group in np.unique(group_of)]
    return [
        (len(group) / len(some), some.names[group[:_SHOWN_A_GROUP]].tolist())
        for group in sorted(groups, key=len, reverse=True)
    ]


def best_matches(features: Data, description: str) -> list[int]:
    """The images that a text fits best."""
    [vector] = embed_texts([description])
    fit = np.concatenate([unit_embeddings(part.array()) @ vector for part in in_parts(features)])
    return features.names[np.argsort(-fit)[:_MOST_FOUND]].tolist()
