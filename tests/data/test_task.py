import jax
import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

import scenejax as sj

KEY = jax.random.key(0)
LOGITS = np.random.default_rng(0).normal(0, 2, (40, 4)).astype(np.float32)
TAGS = np.float32(np.random.default_rng(1).random((40, 4)) < 0.3)
DCNN = sj.chain(sj.DCNN(depth=2, width=8, steps=60, views=1), sj.ELM(hidden=64))


def test_one_class_equals_scikit_learn():
    task, labels = sj.Task(), np.arange(40) % 4
    targets, probabilities = task.targets(labels, 4), task.probabilities(LOGITS)
    np.testing.assert_allclose(probabilities, softmax(LOGITS, 1), atol=1e-6)
    expected = metrics.log_loss(labels, probabilities, normalize=False)
    assert [task.loss(LOGITS, targets).sum(), -task.log_likelihood(LOGITS, targets)] == pytest.approx(
        [expected] * 2, 1e-4
    )
    assert task.metric(LOGITS, targets).mean() == metrics.accuracy_score(labels, LOGITS.argmax(1))


def test_tags_equal_scikit_learn():
    task = sj.Tags()
    expected = metrics.log_loss(TAGS.ravel(), task.probabilities(LOGITS).ravel(), normalize=False)
    assert [task.loss(LOGITS, TAGS).sum(), -task.log_likelihood(LOGITS, TAGS)] == pytest.approx(
        [expected] * 2, 1e-4
    )
    f1 = metrics.f1_score(TAGS, LOGITS > 0, average="samples", zero_division=1)
    assert task.metric(LOGITS, TAGS).mean() == pytest.approx(f1)


@pytest.mark.parametrize("pipeline", [DCNN, sj.chain(sj.SIFT(8, 8), sj.Normalize(), sj.SVM("rbf"))])
def test_a_model_learns_tags_and_keeps_its_task(pipeline, stripes, tmp_path):
    train, _, test = (
        part.with_targets(np.eye(3)[part.labels] + np.eye(3)[0] * (part.labels == 2)[:, None], sj.Tags())
        for part in stripes
    )
    sj.save(sj.fit(KEY, pipeline, train), tmp_path)
    expected = np.array(["across", "down", "across;slant"])[stripes[2].labels]
    assert (sj.load(tmp_path).predict(test) == expected).mean() > 0.85


def test_a_student_learns_its_teachers_probabilities(stripes):
    teacher = np.float32([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6], [0, 1, 0]])
    student = sj.fit(KEY, DCNN, stripes[0].with_targets(teacher[stripes[0].labels]))
    assert np.abs(student.scores(stripes[2]) - teacher[stripes[2].labels]).mean() < 0.07
    with pytest.raises(sj.InputError, match="from 0 to 1"):
        stripes[0].with_targets(teacher)


def test_a_row_without_a_label_is_never_taken_for_a_class(stripes_folder):
    whole = sj.data.load(stripes_folder)
    names = [whole.classes[label] if row % 3 == 0 else None for row, label in enumerate(whole.labels)]
    data = sj.data.from_arrays(whole.stored(), names)
    assert data.classes == whole.classes and data.is_labelled.sum() == 30
    with pytest.raises(IndexError):
        np.array(data.classes)[data.labels]
    with pytest.raises(sj.InputError, match="no label"):
        data.targets  # noqa: B018

    train, validation, test = sj.data.split(data)
    assert (~train.is_labelled).sum() == 60 and validation.is_labelled.all() and test.is_labelled.all()
    model = sj.train(
        KEY, train, sj.chain(sift=sj.SIFT(8, 8), pca=sj.PCA(40), head=sj.ELM(kernel="rbf"))
    ).model
    assert model.state["head"]["support"].shape == (train.is_labelled.sum(), 40)  # PCA saw the others too.
    assert len(sj.evaluate(model, data).labels) == 30 and sj.evaluate(model, whole).accuracy > 0.8
    with pytest.raises(sj.InputError, match="no labelled images"):
        sj.fit(KEY, sj.ELM(), sj.Data.unlabelled(whole.stored()))
