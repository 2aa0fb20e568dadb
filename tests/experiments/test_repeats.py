import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score

import scenejax as sj
from experiments.common.repeats import over_splits

LABELS = np.repeat([0, 1], [900, 100])


def evaluation(seed, recalls=(0.95, 0.5)):
    is_right = np.random.default_rng(seed).random(len(LABELS)) < np.array(recalls)[LABELS]
    return sj.Evaluation(("common", "rare"), LABELS, np.eye(2)[np.where(is_right, LABELS, 1 - LABELS)])


def test_a_gain_over_several_splits_has_the_paired_t_interval():
    scored = {"ours": [evaluation(seed) for seed in range(4)], "rival": [evaluation(s) for s in range(4, 8)]}
    gain = over_splits(scored, ["rival"])["gains"]["rival"]
    reference = stats.ttest_rel(*([each.accuracy for each in side] for side in scored.values()))
    assert (gain["low"], gain["high"]) == pytest.approx(reference.confidence_interval())


def test_a_single_split_claims_no_spread_between_splits():
    row = over_splits({"ours": [only := evaluation(0)]}, [])["methods"]["ours"]
    assert "deviation" not in row
    assert row["interval"] == only.interval


def test_by_class_a_single_splits_intervals_cover_the_true_mean_of_the_classes():
    covered = []
    for seed in range(200):
        ours, rival = evaluation(seed), evaluation(seed + 200, (0.95, 0.3))
        results = over_splits({"ours": [ours], "rival": [rival]}, ["rival"], by_class=True)
        (low, high), gain = results["test"]["interval"], results["gains"]["rival"]
        covered.append((low < 0.725 < high, gain["low"] < 0.1 < gain["high"]))
    assert results["test"]["accuracy"] == pytest.approx(balanced_accuracy_score(LABELS, ours.predictions))
    np.testing.assert_allclose(np.mean(covered, 0), 0.95, atol=0.04)
