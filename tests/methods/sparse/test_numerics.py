import cv2
import jax
import numpy as np
import pytest
from skimage import data as photos
from sklearn.decomposition import NMF, MiniBatchDictionaryLearning, sparse_encode
from sklearn.linear_model import orthogonal_mp
from sklearn.svm import LinearSVC

import scenejax as sj
from scenejax.methods.heads import hinge as svm
from scenejax.methods.sparse import descriptors as sift
from scenejax.methods.sparse import plsa
from scenejax.methods.sparse.dictionary import begin, learn_dictionary, learn_from_batch
from scenejax.methods.sparse.pyramid import pyramid_pool
from scenejax.ops import coding, kernels

KEY = jax.random.key(0)
RANDOM = np.random.default_rng(0)


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def objective(x, atoms, codes, penalty):
    return ((x - codes @ atoms) ** 2).sum(1) / 2 + penalty * np.abs(codes).sum(1)


def exact_codes(x, atoms, penalty, positive=False):
    return sparse_encode(
        np.float64(x),
        np.float64(atoms),
        algorithm="lasso_cd",
        alpha=penalty,
        positive=positive,
        max_iter=20_000,
    )


@pytest.fixture(scope="module")
def descriptors():
    image = photos.camera()[None, :, :, None] / np.float32(255)
    return np.random.default_rng(0).permutation(np.reshape(sj.SIFT(contrast=0).apply({}, image), (-1, 128)))


@pytest.mark.parametrize("size", [12, 16, 32])
def test_dense_sift_equals_opencv(size):
    image, at = photos.camera()[100:260, 150:330], np.arange(40, 120, 13)
    points = [cv2.KeyPoint(float(x), float(y), size / 6, 0) for y in at for x in at]
    theirs = unit(cv2.SIFT_create().compute(image, points)[1])
    raw = sift.gradient_histograms(image / np.float32(255), at, at, size, np.sqrt(1.6**2 - 0.5**2))
    ours = np.reshape(sift.normalize_descriptors(raw, False, 0), (-1, 128))
    assert (ours * theirs).sum(1).min() > 0.9995
    rooted = np.reshape(sift.normalize_descriptors(raw, True, 0), (-1, 128))
    np.testing.assert_allclose(rooted**2, ours / ours.sum(1, keepdims=True), atol=1e-5)


def test_mirrored_descriptors_are_those_of_the_mirror_image():
    image = photos.camera()[None, 100:150, 200:261, None] / np.float32(255)
    both, other = (
        sj.SIFT((8, 16), mirror=True).apply({}, image),
        sj.SIFT((8, 16)).apply({}, image[:, :, ::-1]),
    )
    np.testing.assert_allclose(both[..., 2:, :], other, atol=1e-3)


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("solve", [sj.ops.ista, sj.ops.fista, sj.ops.working_set])
def test_solvers_reach_the_lasso_optimum_and_bound_their_error(solve, nonnegative, descriptors):
    x, atoms = descriptors[:70], descriptors[100:300]
    codes, gap = map(np.asarray, solve(x, atoms, 0.15, nonnegative=nonnegative, tolerance=0.01))
    ours, best = (objective(x, atoms, c, 0.15) for c in (codes, exact_codes(x, atoms, 0.15, nonnegative)))
    assert ours.sum() < 1.001 * best.sum()
    assert ((ours - best) / ours <= gap + 1e-5).all() and gap.max() <= 0.01
    assert not nonnegative or codes.min() >= 0


def test_a_solver_that_is_stopped_early_says_so(descriptors):
    assert sj.ops.ista(descriptors[:9], descriptors[100:300], 0.15, iterations=10).gap.min() > 0.01


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("penalty", "least_nonzeros"), [(0.2, 1), (0.07, 25), (0.005, 70)])
def test_sparse_code_stays_right_when_codes_are_dense(penalty, least_nonzeros):
    random = np.random.default_rng(1)
    x, atoms = unit(random.normal(size=(20, 96))), unit(random.normal(size=(300, 96)))
    atoms *= random.uniform(0.7, 1.5, (300, 1)).astype(np.float32)
    best = exact_codes(x, atoms, penalty)
    assert (best != 0).sum(1).mean() >= least_nonzeros
    ours = np.asarray(sj.ops.sparse_code(x, atoms, penalty))
    np.testing.assert_allclose(
        objective(x, atoms, ours, penalty), objective(x, atoms, best, penalty), rtol=1e-3
    )


def test_sparse_code_works_under_vmap_and_on_zeros(descriptors):
    x, atoms = descriptors[:8].reshape(2, 4, 128).copy(), descriptors[100:170].copy()
    x[0, 0] = atoms[3] = 0
    mapped = jax.vmap(sj.ops.sparse_code, (0, None, None))(x, atoms, 0.15)
    np.testing.assert_allclose(mapped[1], sj.ops.sparse_code(x[1], atoms, 0.15), atol=1e-3)
    assert np.isfinite(mapped).all() and not mapped[0, 0].any()
    with pytest.raises(sj.InputError, match=r"\(atoms, d\)"):
        sj.ops.sparse_code(x[0], atoms.T, 0.15)


def test_sparse_code_gives_the_same_for_many_signals_and_none(descriptors):
    x, atoms = descriptors[:2100], descriptors[3000:3020]
    many, few = (np.asarray(sj.ops.sparse_code(rows, atoms, 0.15)) for rows in (x, x[2000:]))
    np.testing.assert_allclose(many[2000:] @ atoms, few @ atoms, atol=2e-3)
    assert sj.ops.sparse_code(x[:0], atoms, 0.15).shape == (0, 20)


def test_omp_equals_scikit_learn():
    x, atoms = unit(RANDOM.normal(size=(12, 30))), unit(RANDOM.normal(size=(80, 30)))
    codes, left = sj.ops.omp(x, atoms, 6)
    np.testing.assert_allclose(codes, orthogonal_mp(atoms.T, x.T, n_nonzero_coefs=6).T, atol=1e-4)
    np.testing.assert_allclose(left, np.linalg.norm(x - codes @ atoms, axis=1), atol=1e-5)
    np.testing.assert_allclose(sj.ops.omp(2 * atoms[:1], atoms, 6)[0], 2 * np.eye(1, 80), atol=1e-4)


def test_words_and_llc_use_the_nearest_atoms(descriptors):
    x, atoms = descriptors[:20], descriptors[100:200]
    nearest = np.argsort(((x[:, None] - atoms) ** 2).sum(2), 1)
    np.testing.assert_array_equal(coding.nearest_word(x, atoms), np.eye(100)[nearest[:, 0]])
    codes = np.asarray(coding.locality_code(x, atoms, 5, ridge=0))
    for signal, code, members in zip(x, codes, nearest[:, :5], strict=True):
        rest = np.linalg.lstsq((atoms[members[1:]] - atoms[members[0]]).T, signal - atoms[members[0]])[0]
        np.testing.assert_allclose(code[members], [1 - rest.sum(), *rest], atol=2e-3)


def test_a_learned_dictionary_is_as_good_as_scikit_learns(descriptors):
    x, held = descriptors[:3000], descriptors[3000:3300]
    ours = learn_dictionary(
        KEY, jax.numpy.asarray(x), lambda x, d: sj.ops.fista(x, d, 0.15, tolerance=0.01).codes, 40, 40, 256
    )
    theirs = MiniBatchDictionaryLearning(40, alpha=0.15, max_iter=2, random_state=0).fit(x).components_
    errors = [
        objective(held, d, np.asarray(sj.ops.sparse_code(held, d, 0.15)), 0.15).mean()
        for d in (np.asarray(ours), theirs)
    ]
    assert errors[0] < 1.01 * errors[1]
    assert np.linalg.norm(ours, axis=1).max() < 1 + 1e-5


def test_a_dead_atom_becomes_the_signal_that_was_rebuilt_worst(descriptors):
    x, state = jax.numpy.asarray(descriptors[:200]), begin(KEY, descriptors[200:], 8)
    codes = sj.ops.sparse_code(x, state.atoms, 0.15).at[:, 0].set(0)
    worst = ((x - codes @ state.atoms) ** 2).sum(1).argmax()
    np.testing.assert_allclose(learn_from_batch(state, x, codes).atoms[0], x[worst], atol=1e-5)


@pytest.mark.parametrize("pooling", ["max", "sum"])
def test_the_pyramid_pools_absolute_codes_and_leaves_empty_cells_at_zero(pooling):
    codes, reduce = RANDOM.normal(size=(2, 8, 2, 3, 5)).astype(np.float32), getattr(np, pooling)
    pooled = np.asarray(pyramid_pool(codes, 3, pooling))
    np.testing.assert_allclose(pooled[:, 0], reduce(np.abs(codes), (1, 2, 3)), rtol=1e-5)
    np.testing.assert_allclose(pooled[:, 3], reduce(np.abs(codes[:, 4:, :1]), (1, 2, 3)), rtol=1e-5)
    assert pooled.shape == (2, 21, 5) and (~pooled[0].any(1)).sum() == 8


def test_an_em_step_equals_the_textbook_one():
    counts = RANDOM.poisson(2, (9, 14)).astype(np.float32)
    mixtures, topics = RANDOM.dirichlet(np.ones(3), 9), RANDOM.dirichlet(np.ones(14), 3)
    joint = mixtures[:, :, None] * topics[None]
    expected = counts[:, None] * joint / joint.sum(1, keepdims=True)
    for ours, sums in zip(
        plsa.em_step(counts, mixtures, topics), (expected.sum(2), expected.sum(0)), strict=True
    ):
        np.testing.assert_allclose(ours, sums / sums.sum(1, keepdims=True), atol=1e-5)


def test_topics_and_fold_in_fit_as_well_as_nmf_with_the_same_loss():
    truth = RANDOM.dirichlet(np.full(4, 0.3), 200) @ RANDOM.dirichlet(np.full(30, 0.2), 4)
    counts = RANDOM.poisson(300 * truth).astype(np.float32)
    topics = plsa.learn_topics(KEY, jax.numpy.asarray(counts), 4, 200)
    nmf = NMF(4, solver="mu", beta_loss="kullback-leibler", init="nndsvda", max_iter=500)
    theirs = nmf.fit_transform(counts) @ nmf.components_
    ours = np.asarray(plsa.fold_in(counts, topics, 100) @ topics)
    losses = [-(counts * np.log(p / p.sum(1, keepdims=True) + 1e-12)).sum() for p in (ours, theirs)]
    assert losses[0] < 1.002 * losses[1]
    np.testing.assert_allclose(plsa.fold_in(np.zeros((1, 30), np.float32), topics, 5), 0.25)


def test_the_intersection_kernel():
    a, b = RANDOM.random((11, 7), np.float32), RANDOM.random((37, 7), np.float32)
    np.testing.assert_allclose(kernels.intersection_kernel(a, b), np.minimum(a[:, None], b).sum(2), rtol=1e-5)


@pytest.mark.parametrize("cost", [0.1, 10])
def test_the_squared_hinge_solver_equals_liblinear(cost):
    x = RANDOM.normal(size=(120, 9)).astype(np.float32)
    signs, x = np.where(x[:, 0] + RANDOM.normal(size=120) > 0.7, 1, -1), x - x.mean(0)
    x = np.asarray(x @ svm.decorrelate(x))
    used = np.arange(120) % 4 > 0
    weights, bias = svm.squared_hinge(x, np.float32(signs * used)[:, None], np.float32([cost]), 1e-5)
    theirs = LinearSVC(C=cost, dual=False, intercept_scaling=1000, tol=1e-9).fit(x[used], signs[used])
    np.testing.assert_allclose((x @ weights + bias)[:, 0], theirs.decision_function(x), atol=2e-3)
