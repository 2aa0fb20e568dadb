import numpy as np
import pytest
from sklearn import metrics

import scenejax as sj

CLASSES = ("<b>a", "$b_$", "c\x1b[2J", "never")


def evaluation(labels, predictions):
    return sj.Evaluation(CLASSES, np.asarray(labels), np.eye(4)[predictions])


def test_metrics_equal_scikit_learn():
    labels, predictions = np.random.default_rng(0).integers(3, size=(2, 200))
    ours = evaluation(labels, predictions)
    np.testing.assert_array_equal(
        ours.confusion, metrics.confusion_matrix(labels, predictions, labels=range(4))
    )
    expected = metrics.precision_recall_fscore_support(
        labels, predictions, labels=range(4), average=None, zero_division=0
    )
    np.testing.assert_allclose(
        [list(row.values()) for row in ours.per_class.values()], np.transpose(expected)
    )


def test_the_interval_is_wilsons():
    z, n, p = 1.959964, 100, 0.8
    half = z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2))
    expected = [(p + z**2 / (2 * n) + sign * half) / (1 + z**2 / n) for sign in (-1, 1)]
    assert evaluation([0] * 100, [0] * 80 + [1] * 20).interval == pytest.approx(expected)


def test_the_paired_interval_covers_the_truth_95_times_in_100():
    random, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        cell = random.choice(
            4, 200, p=[0.75, 0.09, 0.04, 0.12]
        )  # both right, first only, second only, neither
        first, second = (evaluation([0] * 200, (~np.isin(cell, [0, own])).astype(int)) for own in (1, 2))
        _, low, high = sj.paired_difference(first, second)
        covered += low <= 0.05 <= high
    assert 930 <= covered <= 970


def test_mistakes_come_most_confident_first():
    scores = np.array([[0, 0.6, 0.5, 0], [9, 0, 0, 0], [0, 0, 0.9, 0]])
    assert sj.Evaluation(CLASSES, np.zeros(3, int), scores).mistakes(5).tolist() == [2, 0]


def test_names_stay_text_in_the_terminal_the_notebook_and_the_plot(tmp_path):
    ours = evaluation([0, 1, 2], [0, 1, 1])
    assert "66.7%" in str(ours)
    assert "\x1b" not in str(ours)
    assert "&lt;b&gt;a" in ours._repr_html_()
    figure = ours.plot()
    figure.savefig(tmp_path / "plot.png")  # "$b_$" would fail as mathematics.
    assert figure.axes[0].get_yticklabels()[1].get_text() == "$b_$"
