import jax
import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC

import scenejax as sj
from scenejax.methods.heads import elm, svm
from tests.methods import cases

KEY = jax.random.key(0)
CASES = {
    "sift": (cases.coding(cases.WORDS, sift=sj.SIFT(keypoints=True)), {"sift.root": sj.Choice(False, True)}),
    "sparse_codes": (cases.coding(sj.SparseCodes(8, 500, steps=2)), {"sift.root": sj.Choice(False, True)}),
    "words": (cases.coding(cases.WORDS), {"it.atoms": sj.Choice(8, 12)}),
    "llc": (cases.coding(sj.LLC(8, 500, 3)), {"it.neighbours": sj.Int(2, 3)}),
    "pyramid": (cases.coding(cases.WORDS), {"pyramid.pooling": sj.Choice("sum", "max")}),
    "topics": (cases.coding(cases.WORDS, sj.Topics(4, 5, 5)), {"rest.0.count": sj.Int(3, 4)}),
    "normalize": (
        cases.coding(cases.WORDS, sj.Normalize(0.5, True, (1, 2), True)),
        {"rest.0.weight": sj.Choice(1, 2)},
    ),
    "pca": (cases.coding(cases.WORDS, sj.PCA(5)), {"rest.0.count": sj.Int(4, 5)}),
    "svm": (
        cases.coding(cases.WORDS).with_settings({"head": sj.SVM("intersection")}),
        {"head.kernel": sj.Choice("intersection", "rbf")},
    ),
}


def blobs(count, seed=0, classes=3):
    random = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    rows = np.abs(np.eye(12)[labels] * 1.5 + random.normal(0, 0.6, (count, 12))).astype(np.float32)
    numbers = np.arange(count)
    return sj.Data(rows, labels, tuple("abcdefgh"[:classes]), numbers, numbers)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "intersection"])
def test_the_svm_equals_liblinear_on_its_kernels_features(kernel):
    train, test, head = blobs(90), blobs(30, 1), sj.SVM(kernel, c=3)
    state, _ = head.fit(KEY, train)
    x, new = ((data.array() - state["mean"]) * state["scale"] for data in (train, test))
    between = {
        "linear": lambda a: a @ x.T,
        "rbf": lambda a: rbf_kernel(a, x, 0.5),
        "intersection": lambda a: np.minimum(a[:, None], x).sum(2),
    }[kernel]
    values, basis = np.linalg.eigh(np.float64(between(x)))
    root = basis[:, values > 1e-4] / np.sqrt(values[values > 1e-4])
    theirs = LinearSVC(C=3, dual=False, intercept_scaling=1000, tol=1e-9).fit(between(x) @ root, train.labels)
    np.testing.assert_allclose(
        head.apply(state, test.array()), theirs.decision_function(between(new) @ root), atol=0.03
    )


def test_cross_validation_is_not_fooled_by_memorised_labels():
    data = blobs(150)
    shuffled = sj.Data(
        data.inputs, np.random.default_rng(0).permutation(data.labels), data.classes, data.names, data.groups
    )
    head = sj.SVM("rbf", gamma=5)
    assert (
        head.fit(KEY, shuffled)[1]["held_out_accuracy"]
        < 0.5
        < 0.7
        < head.fit(KEY, data)[1]["held_out_accuracy"]
    )


@pytest.mark.parametrize(("module", "head"), [(svm, sj.SVM("rbf", support=64)), (elm, sj.ELM(64, "rbf"))])
def test_kernel_heads_turn_to_nystrom_on_large_sets_and_lose_little(module, head, monkeypatch):
    train, test = blobs(600), blobs(600, 1)
    exact = head.score(head.fit(KEY, train)[0], test)
    monkeypatch.setattr(module, "MOST_EXACT_ROWS", 100)
    state, info = head.fit(KEY, train)
    assert len(state["support"]) == 64
    assert head.score(state, test) > exact - 0.02
    assert info["held_out_accuracy"] == pytest.approx(exact, abs=0.05)


@pytest.fixture(scope="module")
def model(stripes):
    features = sj.concat(sj.Normalize(0.5, each_cell=True), sj.chain(sj.Topics(4, 10), sj.Normalize(0.5)))
    pipeline = sj.chain(
        sj.SIFT(8, 4), sj.SparseCodes(16, 2000, steps=5), sj.Pyramid(3, "sum"), features, sj.SVM("rbf")
    )
    return sj.fit(KEY, pipeline, stripes[0])


def test_the_method_learns(model, stripes):
    assert sj.evaluate(model, stripes[2]).accuracy > 0.9


@pytest.mark.parametrize("side", [1, 5, 24])
@pytest.mark.parametrize("blank", [True, False])
def test_blank_and_tiny_images_give_finite_scores(model, side, blank):
    image = np.random.default_rng(0).random((1, side, side, 1), np.float32) * (not blank)
    assert np.isfinite(jax.jit(model.apply)(image)).all()


@pytest.mark.parametrize("solver", ["fista", "ista", "omp"])
def test_other_solvers_give_like_codes(solver, model, stripes):
    descriptors, state = sj.SIFT(8, 4).apply({}, stripes[0].sample(2).array()), model.state["1"]
    usual, other = (
        sj.SparseCodes(16, solver=s, nonzeros=4).apply(state, descriptors) @ state["dictionary"]
        for s in ("working_set", solver)
    )
    assert np.abs(usual - other).mean() < (0.02 if solver == "omp" else 0.003)


def test_keypoints_on_a_blank_image_are_zero():
    assert not np.any(sj.SIFT(keypoints=True).apply({}, np.zeros((1, 40, 40, 1), np.float32)))


def test_stages_in_the_wrong_place_say_what_is_missing(stripes):
    with pytest.raises(sj.InputError, match=r"Put sj\.SIFT"):
        sj.fit(KEY, sj.chain(sj.SparseCodes(8), sj.SVM()), stripes[0])
    blank = sj.data.from_arrays(np.zeros((4, 16, 16), np.uint8), "aabb")
    with pytest.raises(sj.InputError, match="blank"):
        sj.fit(KEY, sj.chain(sj.SIFT(), sj.Words(4), sj.Pyramid(), sj.SVM()), blank)
