from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.preprocessing import KernelCenterer

import scenejax as sj

KEY = jax.random.key(0)


def blobs(rows, columns=12, seed=0, noise=1.0):
    random, labels = np.random.default_rng(seed), np.arange(rows) % 3
    x = (np.eye(columns)[labels] * 2 + noise * random.standard_normal((rows, columns)) + 5).astype(np.float32)
    return sj.Data(x, labels, ("a", "b", "c"), names=np.arange(rows), groups=np.arange(rows))


@pytest.mark.parametrize(
    ("head", "rows"),
    [
        (sj.ELM(hidden=200), 90),
        (sj.ELM(hidden=40), 2500),
        (sj.ELM(kernel="linear"), 9),
        (sj.ELM(kernel="linear"), 90),
        (sj.ELM(kernel="rbf"), 90),
    ],
)
def test_equals_a_float64_solution(head, rows):
    data, new = blobs(rows), blobs(20, seed=1).array()
    state, _ = replace(head, ridge=0.1).fit(KEY, data)
    seen, unseen = ((x.astype(float) - state["mean"]) * state["scale"] for x in (data.array(), new))
    targets = np.eye(3)[data.labels]
    if head.kernel == "rbf":
        kernel, cross = (np.exp(-head.gamma * cdist(x, seen, "sqeuclidean")) for x in (seen, unseen))
        centre = KernelCenterer().fit(kernel)
        reference = KernelRidge(0.1 * np.trace(centre.transform(kernel)) / rows, kernel="precomputed")
        reference.fit(centre.transform(kernel), targets - targets.mean(0))
        expected = reference.predict(centre.transform(cross)) + targets.mean(0)
    else:
        if head.kernel is None:
            seen, unseen = (np.maximum(x @ state["weights"] + state["offsets"], 0) for x in (seen, unseen))
        expected = Ridge(0.1 * seen.var(0).sum()).fit(seen, targets).predict(unseen)
    np.testing.assert_allclose(head.apply(state, new), expected, atol=2e-3)


@pytest.mark.parametrize("head", [sj.ELM(hidden=300), sj.ELM(hidden=60), sj.ELM(kernel="rbf")])
def test_noisier_features_get_a_larger_ridge(head):
    clean, noisy = (head.fit(KEY, blobs(120, noise=noise))[1]["ridge"] for noise in (1e-3, 8))
    assert noisy > clean


def test_the_validation_view_chooses_the_ridge():
    data, head = blobs(90, noise=0.3), sj.ELM(kernel="linear")
    misleading = replace(data, labels=(data.labels + 1) % 3)
    assert (
        head.fit(KEY, replace(data, validation=misleading))[1]["ridge"] > 10 * head.fit(KEY, data)[1]["ridge"]
    )


def test_copies_of_a_row_do_not_talk_the_ridge_down():
    noise, head = blobs(60, columns=100, noise=50), sj.ELM(kernel="linear")
    copies = noise.take(np.arange(60).repeat(3))
    assert head.fit(KEY, replace(copies, groups=np.arange(180)))[1]["ridge"] < 0.1
    assert head.fit(KEY, copies)[1]["ridge"] > 1


def test_constant_features_give_finite_scores():
    data, head = replace(blobs(30), inputs=np.ones((30, 4), np.float32)), sj.ELM(hidden=50)
    np.testing.assert_allclose(head.apply(head.fit(KEY, data)[0], data.array()), 1 / 3, atol=1e-3)


def test_features_that_are_not_finite_are_refused():
    with pytest.raises(sj.InputError, match="not all finite"):
        sj.ELM().fit(KEY, replace(blobs(6), inputs=np.full((6, 2), np.nan, np.float32)))


def test_without_standardizing_the_features_keep_their_weights():
    data = blobs(90)
    drowned = replace(data, inputs=data.inputs * np.float32([1e-3] * 3 + [1] * 9))
    score = sj.ELM(kernel="rbf", standardize=False).fit(KEY, drowned)[1]["held_out_score"]
    plain = sj.ELM(kernel="rbf", standardize=False).fit(KEY, data)[1]["held_out_score"]
    assert score < 0.5 < 0.7 < plain
