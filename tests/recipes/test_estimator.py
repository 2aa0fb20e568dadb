import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

import scenejax as sj

QUICK = sj.chain(sift=sj.SIFT(8, 8), normalize=sj.Normalize(), head=sj.ELM(kernel="rbf"))


@pytest.fixture(scope="module")
def images_and_labels(stripes):
    return stripes[0].stored(), np.array([10, 9, 100])[stripes[0].labels]


def test_it_works_in_cross_validation_and_pipelines(stripes, images_and_labels):
    (X, y), classifier = images_and_labels, sj.SceneClassifier(QUICK)
    assert cross_val_score(classifier, X, y, cv=2).min() > 0.9
    assert cross_val_score(classifier, list(stripes[0].files), y, cv=2, scoring="neg_log_loss").min() > -0.3
    for steps in [
        (FunctionTransformer(np.invert), clone(classifier)),
        (clone(classifier), LogisticRegression()),
    ]:
        assert make_pipeline(*steps).fit(X, y).score(X, y) > 0.9


def test_a_grid_search_reaches_the_settings_of_a_pipeline(images_and_labels):
    grid = {"sceneclassifier__method__head__gamma": [1e4, 0.5]}
    search = GridSearchCV(make_pipeline(sj.SceneClassifier(QUICK)), grid, cv=2).fit(*images_and_labels)
    assert search.cv_results_["mean_test_score"][0] < 0.5 < 0.9 < search.best_score_
    assert search.best_estimator_.get_params()["sceneclassifier__method__head__gamma"] == 0.5
    with pytest.raises(ValueError, match="not a pipeline"):
        sj.SceneClassifier().set_params(method__head__gamma=1)


@pytest.mark.parametrize("seed", [None, np.random.RandomState(0), np.int64(3)])
def test_any_random_state_a_column_of_labels_and_named_outputs(seed, images_and_labels):
    (X, y), classifier = images_and_labels, sj.SceneClassifier(QUICK, random_state=seed)
    with pytest.warns(DataConversionWarning):
        classifier.set_output(transform="pandas").fit(X, y[:, None])
    assert classifier.predict(X).tolist() == y.tolist()
    table = classifier.transform(list(X))
    assert table.shape == (len(X), 9 * 128) and table.columns[1] == "sceneclassifier1"


def test_a_fit_that_failed_leaves_it_unfitted(images_and_labels):
    (X, y), classifier = images_and_labels, sj.SceneClassifier(QUICK)
    with pytest.raises(sj.InputError, match="flattened"):
        classifier.fit(X.reshape(len(X), -1), y)
    for use in (classifier.predict, classifier.predict_proba, classifier.transform):
        with pytest.raises(NotFittedError):
            use(X)


class OnRows(sj.SceneClassifier):
    """scikit-learn's checks make rows of numbers. This shows each row as the bars of a picture."""

    def fit(self, X, y):
        return super().fit(self.pictures(X), y)

    def predict_proba(self, X):
        return super().predict_proba(self.pictures(X))

    def transform(self, X):
        return super().transform(self.pictures(X))

    @staticmethod
    def pictures(X):
        return [np.uint8(128 + 127 * np.tanh(np.resize(row, (8, 8)) / 4)) for row in np.asarray(X, float)]


@pytest.mark.parametrize(
    "name",
    [
        "estimator_cloneable",
        "valid_tag_types",
        "estimator_repr",
        "no_attributes_set_in_init",
        "do_not_raise_errors_in_init_or_set_params",
        "mixin_order",
        "parameters_default_constructible",
        "get_params_invariance",
        "estimators_unfitted",
        "estimators_overwrite_params",
        "dont_overwrite_parameters",
        "estimators_fit_returns_self",
        "estimators_pickle",
        "classifiers_regression_target",
        "supervised_y_2d",
        "requires_y_none",
        "methods_subset_invariance",
        "fit_idempotent",
        "fit_check_is_fitted",
        "set_output_transform",
    ],
)
def test_scikit_learns_own_checks(name):
    estimator = OnRows(sj.chain(small=sj.Shrink(8), head=sj.ELM(kernel="linear", ridge=0.1)))
    getattr(estimator_checks, f"check_{name}")("SceneClassifier", estimator)
