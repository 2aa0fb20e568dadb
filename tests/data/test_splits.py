from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import scenejax as sj


def table(counts, groups=None, splits=None):
    labels = np.repeat(np.arange(len(counts)), counts)
    rows = np.arange(len(labels))
    classes = tuple("abcdef"[: len(counts)])
    return sj.Data(rows[:, None], labels, classes, rows, rows if groups is None else groups, splits)


def test_shares_are_stratified_and_seeded():
    parts = sj.data.split(table([100, 50, 25]), seed=3)
    assert [np.bincount(part.labels).tolist() for part in parts] == [[64, 32, 16], [16, 8, 4], [20, 10, 5]]
    assert parts[2].names.tolist() == sj.data.split(table([100, 50, 25]), seed=3)[2].names.tolist()
    assert parts[2].names.tolist() != sj.data.split(table([100, 50, 25]), seed=4)[2].names.tolist()


def test_images_a_class_include_validation():
    train, validation, test = sj.data.split(table([30, 12]), per_class=10)
    assert np.bincount(train.join(validation).labels).tolist() == [10, 10]
    assert np.bincount(test.labels).tolist() == [20, 2]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("per_class", [None, 15])
def test_identical_images_never_straddle_a_split_and_none_is_lost(seed, per_class):
    data = table([40, 30, 30], groups=np.random.default_rng(seed).integers(80, size=100))
    parts = sj.data.split(data, seed, per_class=per_class)
    assert sorted(np.concatenate([part.names for part in parts])) == list(range(100))
    for first, second in combinations(parts, 2):
        assert not set(first.groups) & set(second.groups)


def test_a_given_split_is_kept_and_training_copies_of_test_images_are_dropped():
    data = table([10, 10], splits=np.array((["train"] * 8 + ["test"] * 2) * 2))
    data = replace(data, groups=np.where(data.groups == 0, 19, data.groups))
    train, validation, test = sj.data.split(data)
    assert test.names.tolist() == [8, 9, 18, 19]
    assert (train.dropped, len(train) + len(validation)) == (1, 15)
    assert sj.data.split(data, resplit=True)[2].names.tolist() != [8, 9, 18, 19]


def test_tiny_classes_are_trained_on():
    assert set(sj.data.split(table([1, 2, 50]))[0].labels) == {0, 1, 2}


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        ([9], {}, "only one class, 'a'"),
        ([2, 2], {}, "at least 3"),
        ([9, 5], {"per_class": 5}, "class 'b'"),
        ([9, 9], {"test": 20}, "between 0 and 1"),
    ],
)
def test_impossible_splits_say_why(counts, options, message):
    with pytest.raises(sj.InputError, match=message):
        sj.data.split(table(counts), **options)


def test_the_known_duplicates_of_15_scene(scenes):
    assert (len(scenes), len(scenes.classes), len(set(scenes.groups))) == (4485, 15, 4485 - 18)
    assert sj.data.split(scenes)[0].dropped == 11
    assert [len(part) for part in sj.data.split(scenes, resplit=True)] == [2870, 718, 897]
