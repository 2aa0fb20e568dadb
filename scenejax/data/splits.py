"""Stratified splits that keep each group of rows together."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Int

from scenejax.data.dataset import Data
from scenejax.errors import InputError


def split(
    data: Data,
    seed: int = 0,
    *,
    test: float = 0.2,
    validation: float = 0.2,
    per_class: int | None = None,
    spare: int | None = None,
    resplit: bool = False,
) -> tuple[Data, Data, Data]:
    """Splits into training, validation and test images.

    A split that came with the data is kept, and only its missing parts are made. Identical images and
    near-copies stay on one side. In a given split, such copies of a test image are dropped from training and
    counted in `train.dropped`. Images without a label go to training, unless they are such copies.

    >>> [len(part) for part in sj.data.split(sj.data.load("demo"), per_class=10, validation=0)]
    [80, 0, 1712]

    Args:
        data: The images.
        seed: Chooses the split.
        test: The share of each class for testing.
        validation: The share of the rest for validation. With 0, only a given validation split is kept.
        per_class: Instead of `test`: this many images a class for training and validation together.
        spare: A class that is too small for `per_class` keeps this many for testing, instead of an error.
        resplit: Ignore a split that came with the data.
    """
    require_classes(data)
    if not (0 < test < 1 and 0 <= validation < 1):
        raise InputError(
            f"The test share is {test} and the validation share {validation}; each must be between 0 and 1."
        )
    if seed < 0:
        raise InputError(f"The seed is {seed}; it must be 0 or more.")
    random, pool, data = np.random.default_rng(seed), data.take(~data.is_labelled), data.labelled()
    ignore_given = data.splits is None or resplit or per_class is not None
    given = np.full(len(data), "train") if ignore_given else np.asarray(data.splits)

    if per_class is not None:
        in_test = _all_but(data, per_class, spare, random)
    elif not (in_test := given == "test").any():
        in_test[given == "train"] = _draw_share(data.take(given == "train"), test, random)
    copies = ~in_test & np.isin(data.groups, data.groups[in_test])
    rest = ~in_test & ~copies
    if (in_validation := rest & (given == "val")).any():
        in_validation = rest & np.isin(data.groups, data.groups[in_validation])
    elif validation:
        in_validation[rest] = _draw_share(data.take(rest), validation, random)

    train = replace(data.take(rest & ~in_validation), dropped=int(copies.sum()))
    parts = train, data.take(in_validation), data.take(in_test)
    _check_parts(*parts, needs_validation=validation > 0)
    if not len(pool):
        return parts
    is_free = ~np.isin(pool.groups, data.groups[in_test | in_validation])
    return replace(train.join(pool.take(is_free)), dropped=train.dropped + int((~is_free).sum())), *parts[1:]


def without_given_test(data: Data) -> tuple[Data, Data]:
    """All that may be trained on, and the given test split, if any. Copies of it are in neither."""
    in_test = given_test(data)
    is_free = ~np.isin(data.groups, data.groups[in_test])
    return replace(data.take(is_free), dropped=int((~is_free & ~in_test).sum())), data.take(in_test)


def given_test(data: Data) -> Bool[np.ndarray, " n"]:
    return np.zeros(len(data), bool) if data.splits is None else data.splits == "test"


def hold_out(data: Data, share: float = 0.2) -> Data:
    """Moves a share of each class into the validation view, if there are enough rows for that."""
    # A restorer's photos have no labels, and count as one class.
    drawable = data.labelled() if data.is_labelled.any() else replace(data, labels=np.zeros(len(data), int))
    held = np.isin(data.groups, drawable.groups[_draw_share(drawable, share, np.random.default_rng(0))])
    return replace(data.take(~held), validation=data.take(held)) if held.any() else data


def folds(data: Data, count: int) -> Int[np.ndarray, " n"]:
    """A fold number for each row. Groups stay whole, and each class is dealt out evenly."""
    group_of, members = _members(data)
    shuffled = np.random.default_rng(0).permutation(len(members)).tolist()
    order = sorted(shuffled, key=lambda group: (-len(members[group]), data.labels[members[group][0]]))
    by_class, totals = np.zeros((len(data.classes), count), int), np.zeros(count, int)
    fold_of = np.empty(len(members), int)
    for group in order:
        labels = data.labels[members[group]]
        fold_of[group] = fold = np.lexsort((totals, by_class[labels].sum(0)))[0]
        np.add.at(by_class[:, fold], labels, 1)
        totals[fold] += len(labels)
    return fold_of[group_of]


def draw_per_class(data: Data, count: int, seed: int) -> Data:
    """A random `count` rows of each class."""
    data = data.labelled()
    return data.take(_draw(data, np.full(len(data.classes), count), np.random.default_rng(seed)))


def require_classes(data: Data, least: int = 2) -> None:
    """Refuses data that leaves nothing to tell apart."""
    if not isinstance(data, Data):
        raise InputError(f"Expected data from sj.data.load or sj.data.split, but got {type(data).__name__}.")
    present = [data.classes[label] for label in np.unique(data.labels[data.is_labelled])]
    if len(present) < least or not len(data):
        found = (
            f"only one class, {present[0]!r}"
            if present
            else "no labelled images"
            if len(data)
            else "no images"
        )
        raise InputError(
            f"The data has {found}. Classifying needs at least two classes. Put each class's images in a "
            "folder, as in FOLDER/CLASS/image.jpg, or fill in a table's labels. `scenejax fit` can also "
            "start from the names of the classes, with --classes."
        )


def _all_but(
    data: Data, per_class: int, spare: int | None, random: np.random.Generator
) -> Bool[np.ndarray, " n"]:
    counts = np.bincount(data.labels, minlength=len(data.classes))
    if per_class < 2 or (spare is None and per_class >= counts.min()):
        raise InputError(
            f"Asked for {per_class} images a class. That must be at least 2, and fewer than the "
            f"{counts.min()} of class {data.classes[counts.argmin()]!r}, to leave some for testing."
        )
    return ~_draw(data, np.minimum(per_class, counts - (spare or 0)), random)


def _draw_share(data: Data, share: float, random: np.random.Generator) -> Bool[np.ndarray, " n"]:
    counts = np.bincount(data.labels, minlength=len(data.classes))
    # Rounding the running total keeps the overall share exact.
    quotas = np.diff(np.round(np.cumsum(counts) * share), prepend=0).astype(int)
    quotas = np.minimum(np.maximum(quotas, 1), counts - 1)
    drawn = _draw(data, quotas, random)
    return _topped_up(data, drawn, quotas, random) if _has_near_copies(data) else drawn


def _has_near_copies(data: Data) -> bool:
    """Without any, a seed must go on giving the split that stored runs were made with."""
    return data.declared_groups is not None and len(set(data.declared_groups)) > len(set(data.groups))


def _members(data: Data) -> tuple[Int[np.ndarray, " n"], list[np.ndarray]]:
    """The number of each row's group, and the rows of each group."""
    _, group_of, sizes = np.unique(data.groups, return_inverse=True, return_counts=True)
    return group_of, np.split(np.argsort(group_of, kind="stable"), np.cumsum(sizes))[:-1]


def _draw(data: Data, quotas: Int[np.ndarray, " classes"], random: np.random.Generator) -> np.ndarray:
    """Picks whole groups at random, as long as they fit in their classes' quotas.

    A class whose groups are all too large gives its smallest one, if that leaves every class some rows.
    """
    group_of, members = _members(data)
    drawn, left = np.zeros(len(data), bool), quotas.copy()
    order = random.permutation(len(members))
    for group in order:
        labels, counts = np.unique(data.labels[members[group]], return_counts=True)
        if (counts <= left[labels]).all():
            drawn[members[group]] = True
            left[labels] -= counts
    ties = order if _has_near_copies(data) else np.arange(len(members))
    for label in np.flatnonzero((left == quotas) & (quotas > 0)):
        if (data.labels[drawn] == label).any():
            continue
        for group in sorted(set(group_of[data.labels == label]), key=lambda g: (len(members[g]), ties[g])):
            if np.isin(data.labels[members[group]], data.labels[~drawn & (group_of != group)]).all():
                drawn[members[group]] = True
                break
    return drawn


def _topped_up(
    data: Data,
    drawn: Bool[np.ndarray, " n"],
    quotas: Int[np.ndarray, " classes"],
    random: np.random.Generator,
) -> Bool[np.ndarray, " n"]:
    """Large groups leave every quota short. Adds those that bring the classes and their total closer."""
    group_of, members = _members(data)
    drawn, counts = drawn.copy(), np.bincount(data.labels, minlength=len(quotas))
    short = quotas - np.bincount(data.labels[drawn], minlength=len(quotas))
    for group in random.permutation(np.unique(group_of[~drawn])):
        added = np.bincount(data.labels[members[group]], minlength=len(quotas))
        after = short - added
        closer = after @ after + after.sum() ** 2 < short @ short + short.sum() ** 2
        if closer and short @ added > 0 and (quotas - after < counts)[added > 0].all():
            drawn[members[group]], short = True, after
    return drawn


def _check_parts(train: Data, validation: Data, test: Data, needs_validation: bool) -> None:
    if untrained := [name for label, name in enumerate(train.classes) if label not in train.labels]:
        copies = f" {train.dropped} were dropped as copies or near-copies of test images." * bool(
            train.dropped
        )
        raise InputError(
            f"No training images are left for: {', '.join(map(repr, untrained))}.{copies} Add some, or, if "
            "all of them lie in val or test folders, ask for resplit."
        )
    if (needs_validation and not len(validation)) or not len(test):
        counts = np.bincount(np.concatenate([part.labels for part in (train, validation, test)]))
        raise InputError(
            f"Too few images to split: the class {train.classes[counts.argmin()]!r} has {counts.min()}. Each "
            f"needs at least {2 + needs_validation} different ones. Near-copies, such as shots from a fixed "
            "camera, count as one image, and so do the images of one video or group."
        )
