import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics.pairwise import rbf_kernel

from scenejax.ops import kernels, ridge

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


@pytest.mark.parametrize("shape", [(60, 10), (30, 80)])
def test_dual_form_equals_float64(shape):
    x, targets = problem(*shape)
    predictions, errors = references(x, targets)
    path, left_out = ridge.dual_ridge(x @ x.T, targets, RIDGES)
    np.testing.assert_allclose(path.predict((x + 0.1) @ x.T), predictions, atol=3e-3)
    np.testing.assert_allclose((left_out - targets[None]) ** 2, errors, atol=3e-3)


def test_primal_form_from_batches_equals_float64():
    x, targets = problem(90, 12)
    predictions, errors = references(x, targets)
    halves = ridge.moments(x[:40], targets[:40]), ridge.moments(x[40:], targets[40:])
    path, whitening = ridge.primal_ridge(ridge.Moments(*map(np.add, *halves)), RIDGES)
    np.testing.assert_allclose(path.predict(x + 0.1), predictions, atol=1e-4)
    left_out = ridge.primal_leave_one_out(path, whitening, x, targets)
    np.testing.assert_allclose((left_out - targets[None]) ** 2, errors, atol=1e-4)


@pytest.mark.parametrize("scale", [0, 1e-6, 1, 1e6])
def test_a_tiny_ridge_on_singular_features_stays_finite(scale):
    x, targets = problem(40, 3)
    x = np.tile(x, 5) * np.float32(scale)
    path, left_out = ridge.dual_ridge(x @ x.T, targets, np.float32([1e-12]))
    assert np.isfinite(path.weights).all()
    assert np.isfinite(left_out).all()


def test_rbf_kernel_equals_scikit_learn():
    x, _ = problem(20, 6)
    np.testing.assert_allclose(kernels.rbf_kernel(x[:5], x, 0.3), rbf_kernel(x[:5], x, 0.3), atol=1e-5)
