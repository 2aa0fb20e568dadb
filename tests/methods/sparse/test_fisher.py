import jax
import numpy as np
import pytest
from skimage.feature import fisher_vector as reference
from sklearn.mixture import GaussianMixture

import scenejax as sj
from scenejax.methods.sparse.fisher import fisher_vector
from tests.methods import cases

PIPELINE = sj.chain(sift=cases.SIFT, it=sj.FisherVectors(4, 6, 500), root=sj.Normalize(0.5), head=cases.HEAD)
CASES = {"fisher_vectors": (PIPELINE, {"it.gaussians": sj.Choice(3, 4)})}


@pytest.mark.parametrize("seed", range(2))
def test_it_equals_scikit_images_and_ignores_patches_that_do_not_count(seed):
    random = np.random.default_rng(seed)
    mixture = GaussianMixture(5, covariance_type="diag", random_state=0).fit(random.normal(size=(400, 3)))
    x = random.normal(0.3, 1.2, (60, 3))
    parts = (np.float32(part) for part in (mixture.weights_, mixture.means_, mixture.covariances_))
    ours = fisher_vector(np.float32(x), np.arange(60) < 50, *parts)
    # It also has a part for the weights, and the other sign for the spreads.
    of_means, of_spreads = reference(x[:50], mixture)[5:].reshape(2, 5, 3)
    np.testing.assert_allclose(ours, [of_means, -of_spreads], atol=1e-4)


def test_it_learns_and_a_blank_image_is_zero(stripes):
    model = sj.fit(jax.random.key(0), PIPELINE, stripes[0])
    assert sj.evaluate(model, stripes[2]).accuracy > 0.9
    assert not model.features(np.full((24, 24), 90, np.uint8)).any()
