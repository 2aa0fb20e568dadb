import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics.pairwise import rbf_kernel

from scenejax.methods.heads import ridge
from scenejax.ops import kernels, products

RIDGES = np.float32([1e-2, 1, 30])


def problem(rows, columns):
    random = np.random.default_rng(rows)
    x = (random.standard_normal((rows, columns)) + 0.5).astype(np.float32)
    return x, np.eye(3, dtype=np.float32)[random.integers(3, size=rows)]


def references(x, targets):
    """Float64 predictions on shifted rows, and leave-one-out errors, from scikit-learn."""
    x, targets = x.astype(float), targets.astype(float)
    alphas = RIDGES.astype(float) * x.var(0).sum()
    predictions = [Ridge(alpha).fit(x, targets).predict(x + 0.1) for alpha in alphas]
    errors = RidgeCV(alphas, store_cv_results=True).fit(x, targets).cv_results_
    return np.stack(predictions), errors.transpose(2, 0, 1)


def dual(x, targets, ridges, unseen=None):
    judge = (
        ridge.LeftOut(np.arange(len(x)), targets) if unseen is None else ridge.Unseen(unseen @ x.T, targets)
    )
    return ridge.dual_ridge(x @ x.T, targets, ridges, judge)


def primal(x, targets, ridges, unseen=None):
    halves = ridge.moments(x[:20], targets[:20]), ridge.moments(x[20:], targets[20:])
    judge = ridge.LeftOut(x, targets) if unseen is None else ridge.Unseen(unseen, targets)
    return ridge.primal_ridge(ridge.Moments(*map(np.add, *halves)), ridges, judge)


@pytest.mark.parametrize(
    ("solve", "shape"), [(dual, (60, 10)), (dual, (30, 80)), (dual, (1100, 40)), (primal, (90, 12))]
)
def test_equals_float64(solve, shape):
    x, targets = problem(*shape)
    for one, prediction, error in zip(RIDGES[:, None], *references(x, targets), strict=True):
        tolerance = 1e-4 if solve is primal else 3e-3 * max(len(x) / 100, 1)
        np.testing.assert_allclose(solve(x, targets, one, x + 0.1).guesses, prediction, atol=tolerance)
        np.testing.assert_allclose((solve(x, targets, one).guesses - targets) ** 2, error, atol=tolerance)


@pytest.mark.parametrize("solve", [dual, primal])
def test_the_walk_ends_at_the_ridge_that_trying_all_would_choose_under_the_prior(solve):
    ridges, (x, _), places = np.logspace(-2, 2, 9, dtype=np.float32), problem(60, 30), []
    random = np.random.default_rng(0)
    signal, noise = x @ random.standard_normal((30, 3)), random.standard_normal((60, 3))
    for level in (0.1, 0.7, 1.5, 3, 6, 1e3):
        targets = np.float32(signal + level * noise)
        alphas = ridges.astype(float) * x.var(0).sum()
        errors = RidgeCV(alphas, store_cv_results=True).fit(x.astype(float), targets).cv_results_.mean((0, 1))
        places.append(int(solve(x, targets, ridges).place))
        assert places[-1] == (np.log(errors) + (np.arange(9) - 2) ** 2 / 60).argmin()
    assert min(places) == 0 and max(places) > 4 and len(set(places)) > 4


def test_leaving_out_folds_equals_fitting_without_them():
    (x, targets), fold_of = problem(30, 50), np.arange(30) % 4
    judge = ridge.Folds(np.arange(30), targets, fold_of)
    guesses = np.asarray(ridge.dual_ridge(x @ x.T, targets, np.float32([0.3]), judge).guesses)
    for inside in fold_of == np.arange(4)[:, None]:
        reference = Ridge(0.3 * x.var(0).sum()).fit(x[~inside], targets[~inside])
        np.testing.assert_allclose(guesses[inside], reference.predict(x[inside]), atol=1e-4)


@pytest.mark.parametrize("solve", [dual, primal])
@pytest.mark.parametrize("scale", [0, 1e-6, 1, 1e6])
def test_a_tiny_ridge_on_singular_features_stays_finite(solve, scale):
    x, targets = problem(40, 3)
    chosen = solve((np.tile(x, 5) + 30) * np.float32(scale), targets, np.float32([1e-12]))
    assert np.isfinite(chosen.fit.weights).all()
    assert np.isfinite(chosen.guesses).all()


def test_the_gram_matrix_from_blocks_equals_the_plain_product():
    x, _ = problem(1601, 5)
    np.testing.assert_allclose(products.gram(x), x @ x.T, atol=1e-5)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "intersection"])
def test_the_kernel_among_rows_equals_that_between_them(kernel):
    x, _ = problem(1030, 5)
    between = kernels.kernel_between(kernel, x, x, 0.3)
    np.testing.assert_allclose(kernels.kernel_among(kernel, x, 0.3), between, atol=1e-4)


def test_rbf_kernel_equals_scikit_learn():
    x, _ = problem(20, 6)
    np.testing.assert_allclose(kernels.rbf_kernel(x[:5], x, 0.3), rbf_kernel(x[:5], x, 0.3), atol=1e-5)
