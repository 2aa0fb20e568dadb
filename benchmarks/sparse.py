"""Sparse coding beside OpenCV, SPAMS and scikit-learn, on 15-Scene. Every side has all cores.

Both sides use 16-pixel SIFT at step 8, 1,024 atoms, a penalty of 0.15, 100 batches of 1,024 descriptors for
the dictionary, three levels of max pooling, and a linear SVM with a fixed C.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import cv2
import jax
import numpy as np
import spams
from sklearn.svm import LinearSVC

import scenejax as sj
from benchmarks.measure import Row, forget_programs, median_seconds, timed
from scenejax.runtime.threads import cores, in_parallel

KEY, PENALTY, COST = jax.random.key(0), 0.15, 10
SIFT, CODES = sj.SIFT(), sj.SparseCodes()
CENTRES = SIFT.centres(256)
CELLS = np.add.outer(*((np.arange(len(CENTRES)) * 4 // len(CENTRES)) * factor for factor in (4, 1))).ravel()


def peer_sift(images: np.ndarray) -> np.ndarray:
    points = [cv2.KeyPoint(x, y, 16 / 6, 0) for y in CENTRES for x in CENTRES]
    raw = np.stack(in_parallel(lambda image: cv2.SIFT.create().compute(image, points)[1], images))
    return raw / (np.linalg.norm(raw, axis=2, keepdims=True) + 1e-9)


def peer_dictionary(x: np.ndarray) -> np.ndarray:
    options = {"K": CODES.atoms, "iter": CODES.steps, "batchsize": 1024, "verbose": False}
    return spams.trainDL(np.asfortranarray(x.T), lambda1=PENALTY, numThreads=cores(), **options).T


def peer_codes(x: np.ndarray, atoms: np.ndarray) -> "spams.ssp.csr_matrix":
    return spams.lasso(x.T, D=np.asfortranarray(atoms.T), lambda1=PENALTY, numThreads=cores()).T


def peer_pipeline(train: sj.Data, test: sj.Data) -> float:
    descriptors = peer_sift(train.stored()[..., 0])
    flat = descriptors.reshape(-1, 128)
    atoms = peer_dictionary(flat[np.random.default_rng(0).permutation(len(flat))[: CODES.samples]])

    def pooled(descriptors: np.ndarray) -> np.ndarray:
        finest = np.zeros((len(descriptors), 16, CODES.atoms), np.float32)
        for start in range(0, len(descriptors), 100):
            codes = peer_codes(descriptors[start : start + 100].reshape(-1, 128), atoms).tocoo()
            image, place = np.divmod(codes.row, len(CELLS))
            np.maximum.at(finest, (start + image, CELLS[place], codes.col), np.abs(codes.data))
        halves = finest.reshape(-1, 2, 2, 2, 2, CODES.atoms).max((2, 4))
        rows = np.concatenate([x.reshape(len(finest), -1) for x in (finest.max(1), halves, finest)], 1)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    svm = LinearSVC(C=COST, tol=1e-2).fit(pooled(descriptors), train.labels)
    return svm.score(pooled(peer_sift(test.stored()[..., 0])), test.labels)


def our_pipeline(train: sj.Data, test: sj.Data) -> float:
    pipeline = sj.chain(SIFT, CODES, sj.Pyramid(), sj.Normalize(), sj.SVM(c=COST))
    return sj.evaluate(sj.fit(KEY, pipeline, train), test).accuracy


def objective(x: np.ndarray, atoms: np.ndarray, codes: np.ndarray) -> float:
    return float((((x - codes @ atoms) ** 2).sum(1) / 2 + PENALTY * np.abs(codes).sum(1)).mean())


def run(demo: bool) -> Iterator[Row]:
    train, validation, test = sj.data.split(sj.data.load("demo" if demo else "15scene", 256))
    train = train.join(validation)
    pairs = (
        [(train.sample(128), test.sample(64))]
        if demo
        else [(train.sample(900), test.sample(600)), (train, test)]
    )
    for pair in pairs:
        forget_programs(on_disk=True)
        parts = [part.cached() for part in pair]
        (ours, accuracy), (theirs, peer_accuracy) = (
            timed(partial(f, *parts)) for f in (our_pipeline, peer_pipeline)
        )
        case = f"ScSPM on {len(parts[0])} + {len(parts[1])} images, with compilation"
        yield Row(case, "OpenCV + SPAMS + scikit-learn", ours, theirs, "accuracy", accuracy, peer_accuracy)

    images = train.sample(128).cached()
    sides = lambda: SIFT.transform({}, images).array(), lambda: peer_sift(images.stored()[..., 0])
    ours, theirs = median_seconds(*sides)
    yield Row("Dense SIFT of 128 images", "OpenCV", ours, theirs)

    x = np.random.default_rng(0).permutation(sides[0]().reshape(-1, 128))
    x, held = x[: CODES.samples], x[-16_384:]
    (ours, atoms), (theirs, peer_atoms) = (
        timed(lambda: np.asarray(CODES.learn(KEY, x))),
        timed(lambda: peer_dictionary(x)),
    )
    qualities = [objective(held, each, peer_codes(held, each).toarray()) for each in (atoms, peer_atoms)]
    yield Row("Learning the dictionary", "SPAMS", ours, theirs, "objective", *qualities)

    batches = replace(images.sample(16), inputs=held.reshape(16, -1, 128))
    encoders = {
        "the stage": lambda: CODES.transform({"dictionary": atoms}, batches).array().reshape(len(held), -1),
        "ops.sparse_code": lambda: np.asarray(sj.ops.sparse_code(held, atoms, PENALTY)),
    }
    exact = objective(held, atoms, peer_codes(held, atoms).toarray())
    for name, encode in encoders.items():
        reached = objective(held, atoms, encode())
        ours, theirs = median_seconds(encode, lambda: peer_codes(held, atoms))
        yield Row(f"Coding 16,384 descriptors, by {name}", "SPAMS", ours, theirs, "objective", reached, exact)
