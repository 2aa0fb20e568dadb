from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import scenejax as sj
from scenejax.data.splits import folds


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


def copied(labels):
    """Each four rows are near-copies."""
    rows = np.arange(len(labels))
    return sj.Data(rows[:, None], labels, tuple("abcd"), rows, rows // 4, declared_groups=rows)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("mixed", [False, True])
def test_sets_of_near_copies_split_in_the_shares_asked_for(seed, mixed):
    random = np.random.default_rng(seed)
    data = copied(random.integers(4, size=128) if mixed else np.repeat(random.permutation(32) % 4, 4))
    train, validation, test = sj.data.split(data, seed)
    assert abs(len(test) - 0.2 * 128) <= 4 and abs(len(validation) - 0.2 * (128 - len(test))) <= 4
    assert all(set(part.labels) == {0, 1, 2, 3} for part in (train, validation, test))
    assert sum(len(set(part.groups)) for part in (train, validation, test)) == 32


def test_the_seed_chooses_among_groups_that_are_all_larger_than_the_share():
    data = copied(np.repeat(np.arange(4), 12))
    assert set(np.concatenate([sj.data.split(data, seed)[2].groups for seed in range(20)])) == set(range(12))


def test_a_seed_gives_its_stored_split_where_there_are_no_near_copies():
    groups = np.arange(36) // 3
    data = replace(table([18, 18], groups), declared_groups=groups)
    assert [part.names.tolist() for part in sj.data.split(data, 1, test=0.3)[1:]] == [
        [3, 4, 5, 18, 19, 20],
        [12, 13, 14, 24, 25, 26, 33, 34, 35],
    ]


def test_folds_keep_groups_whole_and_are_even_in_rows():
    groups = np.repeat(np.arange(30), np.tile([6, 1, 1], 10))
    data = table([40, 40], groups)
    fold_of = folds(data, 5)
    assert len(set(zip(groups, fold_of, strict=True))) == 30
    assert [np.bincount(fold_of[data.labels == label]).tolist() for label in (0, 1)] == [[8] * 5] * 2


def test_a_near_copy_of_a_given_validation_image_is_not_trained_on():
    data = copied(np.repeat(np.arange(4), 16))
    data = replace(data, splits=np.array((["train"] * 11 + ["val"] + ["test"] * 3 + ["train"]) * 4))
    train, validation, test = sj.data.split(data)
    assert (len(train), len(validation), len(test), train.dropped) == (32, 16, 12, 4)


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
    assert (len(scenes), len(scenes.classes), len(set(scenes.declared_groups))) == (4485, 15, 4485 - 18)
    identical_only = replace(scenes, groups=scenes.declared_groups)
    assert sj.data.split(identical_only)[0].dropped == 11
    assert [len(part) for part in sj.data.split(identical_only, resplit=True)] == [2870, 718, 897]
    assert 44 <= sj.data.split(scenes)[0].dropped <= 52
