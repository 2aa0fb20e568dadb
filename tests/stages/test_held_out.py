from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import softmax

import scenejax as sj
from scenejax.model.cross_validation import cross_validate, doubted_labels
from scenejax.model.evaluation import calibration_error
from scenejax.stages.held_out import USUAL_INVERSE_TEMPERATURE, inverse_temperature

KEY = jax.random.key(0)


def features(counts, seed, signal=0.3, width=400):
    """Like a backbone's: many dimensions, in which two images of a class are only a little alike."""
    centres = np.random.default_rng(99).standard_normal((len(counts), width))
    labels = np.repeat(np.arange(len(counts)), counts)
    x = signal * centres[labels] + np.random.default_rng(seed).standard_normal((len(labels), width))
    return sj.Data(np.float32(x), labels, tuple("abcdefghij")[: len(counts)], *[np.arange(len(labels))] * 2)


def test_the_temperature_of_known_probabilities_is_recovered():
    random = np.random.default_rng(0)
    scores = random.random((4000, 5))
    labels = (4 * scores + random.gumbel(size=scores.shape)).argmax(1)
    truth = sj.Data(scores, labels, tuple("abcde"), labels, labels)
    assert inverse_temperature(scores, truth) == pytest.approx(4, rel=0.1)
    errors = [calibration_error(softmax(s * scores, 1).max(1), scores.argmax(1) == labels) for s in (4, 14)]
    assert errors[0] < 0.03 < 0.1 < errors[1]
    assert inverse_temperature(scores[:0], truth.take(labels[:0])) == pytest.approx(
        USUAL_INVERSE_TEMPERATURE, rel=0.05
    )


@pytest.mark.parametrize(
    ("counts", "most_error"), [([2, 2], 0.16), ([3, 2], 0.16), ([5, 5], 0.1), ([3] * 10, 0.1)]
)
def test_with_few_labels_the_elm_is_as_good_as_a_fixed_ridge_and_calibrated(counts, most_error):
    head, test = sj.ELM(kernel="rbf", standardize=False, balance=0.5), features([100] * len(counts), 100, 0.4)
    losses, errors = [], []
    for seed in range(50):
        state, info = head.fit(KEY, train := features(counts, seed, 0.4))
        scores = np.asarray(head.apply(state, test.inputs))
        fixed = np.asarray(head.apply(replace(head, ridge=0.1).fit(KEY, train)[0], test.inputs))
        correct = scores.argmax(1) == test.labels
        assert len(set(scores.argmax(1))) > 1
        losses.append((fixed.argmax(1) == test.labels).mean() - correct.mean())
        errors.append(calibration_error(softmax(info["inverse_temperature"] * scores, 1).max(1), correct))
    assert np.mean(losses) < 0.01
    # Four or five labels say little about the temperature, and these features are weaker than a backbone's.
    assert np.mean(errors) < most_error


@pytest.mark.parametrize("head", [sj.ELM(kernel="rbf"), sj.SVM("rbf")])
def test_cross_validation_is_at_chance_on_copies_with_random_labels(head):
    copies = features([10] * 4, 0, signal=0).take(np.arange(40).repeat(4))
    checked = cross_validate(KEY, head, copies)
    assert len(checked.rows) == 160 and (checked.scores.argmax(1) == copies.labels).mean() < 0.45
    assert checked.answers.confidence.mean() < 0.5 and not len(doubted_labels(checked, copies))


def test_only_labels_with_real_evidence_against_them_are_doubted():
    head, data = sj.ELM(kernel="rbf", ridge=0.1), features([20] * 3, 0, signal=0.6)
    assert not len(doubted_labels(cross_validate(KEY, head, data), data))
    spoiled = replace(data, labels=np.where(np.arange(60) == 7, 2, data.labels))
    assert doubted_labels(cross_validate(KEY, head, spoiled), spoiled).tolist() == [7]

    hard = features([2] * 10, 0, signal=0.2)
    checked = cross_validate(KEY, head, hard)
    assert (checked.scores.argmax(1) != hard.labels).sum() > 5 and not len(doubted_labels(checked, hard))


def test_a_class_with_one_image_is_trained_on_and_not_scored():
    checked = cross_validate(KEY, sj.ELM(kernel="rbf"), features([4, 1, 4], 0))
    assert checked.rows.tolist() == [0, 1, 2, 3, 5, 6, 7, 8]
