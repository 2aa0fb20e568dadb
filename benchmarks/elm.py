"""Fitting a head with its ridge chosen among the same twelve, and scoring it, beside scikit-learn.

The features are an untrained DCNN's 640, of random crops of the images. `RidgeClassifierCV` leaves one out,
as ours does. `KernelRidge` cannot, so it chooses on a fifth of the rows, with the kernel computed once. At
30,000 rows that kernel would take 3.6 GB, so the peer is `Nystroem`, on as many rows as ours takes.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import jax
import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.preprocessing import StandardScaler

import scenejax as sj
from benchmarks.inputs import scenes
from benchmarks.measure import Row, cold_and_warm, timed
from scenejax.methods.heads.elm import RIDGES
from scenejax.ops.augment import random_view
from scenejax.stages.features import MOST_EXACT_ROWS

KEY = jax.random.key(0)


def features(demo: bool, count: int) -> tuple[sj.Data, sj.Data]:
    train, validation, test = scenes(demo, 64)
    train, network = train.join(validation), sj.DCNN(steps=0, depth=3, views=1)
    state, rows = (
        network.fit(KEY, train)[0],
        np.random.default_rng(0).permutation(count) * len(train) // count,
    )
    crops = train.take(rows).map(random_crops)
    crops = replace(crops, groups=np.arange(count))
    return network.transform(state, crops).cached(), network.transform(state, test).cached()


def random_crops(images: jax.Array) -> jax.Array:
    return random_view(KEY, images, 0.6)


def fit_ours(head: sj.ELM, train: sj.Data, test: sj.Data) -> float:
    return head.score(head.fit(KEY, train)[0], test)


def scaled(train: sj.Data, test: sj.Data) -> list[np.ndarray]:
    scaler = StandardScaler().fit(train.array())
    return [scaler.transform(part.array()) * np.float32(train.shape[0] ** -0.5) for part in (train, test)]


def ridge_classifier(layer: Callable[[np.ndarray], Callable], train: sj.Data, test: sj.Data) -> float:
    seen, unseen = scaled(train, test)
    seen, unseen = map(layer(seen), (seen, unseen))
    return (
        RidgeClassifierCV(RIDGES * seen[:1000].var(0).sum())
        .fit(seen, train.labels)
        .score(unseen, test.labels)
    )


def random_layer(x: np.ndarray) -> Callable:
    weights = np.random.default_rng(0).standard_normal((x.shape[1] + 1, sj.ELM.hidden), np.float32)
    return lambda rows: np.maximum(rows @ weights[1:] + weights[0] / 2, 0)


def nystroem(x: np.ndarray) -> Callable:
    return Nystroem(gamma=sj.ELM.gamma, n_components=sj.ELM.hidden, random_state=0).fit(x).transform


def kernel_ridge(train: sj.Data, test: sj.Data) -> float:
    seen, unseen = scaled(train, test)
    kernel, cross = (rbf_kernel(x, seen, gamma=sj.ELM.gamma) for x in (seen, unseen))
    grid = GridSearchCV(
        KernelRidge(kernel="precomputed"),
        {"alpha": RIDGES * (1 - kernel.mean())},
        scoring="neg_mean_squared_error",
        cv=ShuffleSplit(1, test_size=0.2, random_state=0),
    )
    grid.fit(kernel, np.eye(len(train.classes), dtype=np.float32)[train.labels])
    return float(np.mean(grid.predict(cross).argmax(1) == test.labels))


def run(demo: bool) -> Iterator[Row]:
    for count in (500,) if demo else (3000, 30_000):
        parts = features(demo, count)
        cases: list[tuple[str, sj.ELM, str, Callable]] = [
            ("4,096 random units", sj.ELM(), "RidgeClassifierCV", partial(ridge_classifier, random_layer)),
            ("RBF kernel", sj.ELM(kernel="rbf"), "KernelRidge", kernel_ridge)
            if count <= MOST_EXACT_ROWS
            else (
                "RBF kernel",
                sj.ELM(kernel="rbf"),
                "Nystroem + RidgeClassifierCV",
                partial(ridge_classifier, nystroem),
            ),
        ]
        for name, head, peer_name, fit_peer in cases:
            peer = timed(partial(fit_peer, *parts))
            for cache, ours in cold_and_warm(partial(fit_ours, head, *parts)).items():
                figures = ours.seconds, peer.seconds, "test accuracy", ours.result, peer.result
                yield Row(f"{name}, {count:,} images, {cache}", peer_name, *figures)
