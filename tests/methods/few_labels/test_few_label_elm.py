from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import Ridge

import scenejax as sj
from scenejax.methods.few_labels import names
from scenejax.methods.few_labels.solving import Labels, learn_labels, learn_pool
from scenejax.model.evaluation import calibration_error
from scenejax.model.familiarity import familiarity, is_unfamiliar

KEY = jax.random.key(0)
CASES = {
    "few_label_elm": (
        sj.chain(small=sj.Shrink(8), it=sj.FewLabelELM(hidden=64)),
        {"it.pool_gain": sj.Real(0, 20)},
    )
}
CLASSES = ("ash", "birch", "cedar", "elm", "fir")
CENTRES = np.random.default_rng(9).standard_normal((6, 768))
HEAD = sj.FewLabelELM(names=True, about="a photo", hidden=256)


def embedded(counts, seed, clarity=0.22):
    """Like SigLIP's embeddings. A sixth count gives images of no class."""
    labels = np.repeat(np.arange(len(counts)), counts)
    x = clarity * CENTRES[labels] + np.random.default_rng(seed).standard_normal((len(labels), 768))
    rows = np.arange(len(labels))
    return sj.Data(np.float32(x), np.where(labels < 5, labels, -1), CLASSES, rows, rows)


POOL, TEST = embedded([50] * 5, 0), embedded([80] * 5, 1)


@pytest.fixture(autouse=True)
def rough_text_tower(monkeypatch):
    """Each name points only roughly to its class."""
    vectors = CENTRES[:5] + 2.5 * np.random.default_rng(8).standard_normal((5, 768))
    known = dict(zip(CLASSES, np.float32(vectors), strict=True))
    monkeypatch.setattr(
        names, "embed_texts", lambda texts, _: np.array([known[t.split()[4].rstrip(".")] for t in texts])
    )


def first_labelled(pool, count):
    rank = np.arange(len(pool)) - np.searchsorted(pool.labels % 99999, pool.labels % 99999)
    return pool.with_labels(rank >= count, None)


def scored(head, train, test=TEST):
    state, info = head.fit(KEY, train)
    chances = head.settled(info).probabilities(head.transform(state, test).array(), test.task)
    correct = chances.argmax(1) == test.labels
    return info | {"accuracy": correct.mean(), "error": calibration_error(chances.max(1), correct)}


def test_a_round_equals_weighted_ridge_regression_that_leaves_each_row_out():
    random = np.random.default_rng(0)
    hidden, start = np.float32(random.standard_normal((30, 6))), np.float32(random.standard_normal((30, 3)))
    targets = np.pad(np.eye(3, dtype=np.float32), [(0, 27), (0, 0)])
    is_labelled = targets.any(1)
    weights = np.where(is_labelled, 5, 1)

    def fitted(logits, rows):
        soft = np.where(is_labelled[:, None], targets, softmax(logits, 1))
        return Ridge(0.7, fit_intercept=False).fit(hidden[rows], (soft - soft.mean(0))[rows], weights[rows])

    left_out = np.vstack([fitted(start, np.arange(30) != row).predict(hidden[[row]]) for row in range(30)])
    expected = 4 * fitted(start + 4 * left_out, slice(None)).coef_.T
    padded = (np.pad(array, [(0, 2), (0, 0)]) for array in (hidden, start, targets))
    found = learn_pool(*padded, np.arange(32) < 30, 0.7, 4.0, 0.0, 2)
    np.testing.assert_allclose(found.beta, expected, atol=1e-4)
    assert not found.shift.any()


def test_held_out_logits_equal_a_fit_without_the_fold():
    hidden = np.float32(np.random.default_rng(0).standard_normal((12, 20)))
    targets, fold_of = np.eye(3, dtype=np.float32)[np.arange(12) % 3], np.arange(12) % 4
    found = learn_labels(hidden, 0 * targets, Labels(fold_of, targets, fold_of), np.float32(20))
    for fold in range(4):
        fit = Ridge(2, fit_intercept=False).fit(hidden[fold_of != fold], targets[fold_of != fold] - 1 / 3)
        np.testing.assert_allclose(
            found.held_out[fold_of == fold], 6 * fit.predict(hidden[fold_of == fold]), atol=1e-4
        )


def test_names_and_the_pool_each_add_to_two_labels():
    few = first_labelled(POOL, 2)
    alone, named = (scored(replace(HEAD, names=uses), few.labelled()) for uses in (False, True))
    pooled = scored(HEAD, few)
    assert alone["accuracy"] + 0.03 < named["accuracy"] < pooled["accuracy"] - 0.03
    assert pooled["trust_in_names"] > 0.7 and pooled["unlabelled"] == 240


def test_the_pool_improves_on_names_alone():
    none = first_labelled(POOL, 0)
    plain = scored(replace(HEAD, pool_gain=0, balance=0), none)["accuracy"]
    assert scored(HEAD, none)["accuracy"] > plain + 0.05 > 0.5
    with pytest.raises(sj.InputError, match="No image has a label"):
        sj.FewLabelELM().fit(KEY, none)


def test_misleading_names_lose_their_weight():
    few = replace(first_labelled(POOL, 3), classes=CLASSES[1:] + CLASSES[:1])
    misled = scored(HEAD, few)
    assert misled["trust_in_names"] < 0.1
    assert misled["accuracy"] > scored(replace(HEAD, names=False), few)["accuracy"] - 0.02


@pytest.mark.parametrize(
    "counts", [[130, 60, 30, 17, 13], [40, 40, 40, 40, 40, 50]], ids=["tail", "strangers"]
)
def test_an_uneven_pool_does_no_harm(counts):
    few, test = first_labelled(embedded(counts, 2), 2), embedded(counts[:5], 3)
    assert scored(HEAD, few, test)["accuracy"] > scored(HEAD, few.labelled(), test)["accuracy"] - 0.01


def test_random_labels_score_chance_and_lower_the_confidence():
    shuffled = replace(POOL, labels=np.random.default_rng(0).permutation(POOL.labels))
    test = replace(TEST, labels=np.random.default_rng(1).permutation(TEST.labels))
    found = scored(HEAD, shuffled.with_labels(np.arange(250) % 2 == 0, None), test)
    assert abs(found["accuracy"] - 0.2) < 0.06 and found["error"] < 0.1


def test_suggestions_cover_every_class_and_hold_no_copies():
    doubled = replace(POOL, groups=POOL.groups // 2)
    pile = first_labelled(doubled, 0)
    first = sj.suggest(KEY, pile, 10, pipeline=HEAD)
    truth = [CLASSES[label] for label in POOL.labels[first.rows]]
    assert set(truth) == set(CLASSES) and np.mean(np.array(first.guesses) == truth) > 0.6
    for random in (False, True):
        rest = sj.suggest(KEY, pile.with_labels(first.rows, truth), 500, pipeline=HEAD, random=random)
        assert sorted(doubled.groups[np.concatenate([first.rows, rest.rows])]) == list(range(125))
        assert any(rest.guesses) != random


def test_strangers_in_the_pool_stay_unfamiliar():
    known = familiarity(first_labelled(embedded([40, 40, 40, 40, 40, 50], 2, clarity=0.5), 20))
    test = embedded([40, 40, 40, 40, 40, 200], 3, clarity=0.5)
    flagged = is_unfamiliar(known, test.array())
    assert flagged[~test.is_labelled].mean() > 0.6 and flagged[test.is_labelled].mean() < 0.15
