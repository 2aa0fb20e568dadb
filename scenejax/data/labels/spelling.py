"""How people spell the names of classes and splits."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from scenejax.errors import InputError

SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
    "testing": "test",
}
# These words say how files are packed, and nothing about what they show.
_PACKING = re.compile(
    "(?:(?:data|set|image|img|file|folder|split|part|fold|shard|seg)s?|batch|jpe?g|png|tiff?){0,3}"
)
_SPLIT = re.compile(f"{_PACKING.pattern}({'|'.join(SPLIT_NAMES)}){_PACKING.pattern}")
_UNLABELLED = re.compile(
    f"{_PACKING.pattern}(?:to|single)?(?:pred|predict|predictions?|inference|unlabell?ed){_PACKING.pattern}"
)


def folded(text: str) -> str:
    """The same for spellings that differ only in letter case, spaces, Unicode form or a last full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def usual_spellings(labels: Iterable[str]) -> dict[str, str]:
    """The most usual spelling of each label, under its folded form."""
    counts = Counter(labels)
    rarest_first = sorted(counts, key=lambda label: (counts[label], -len(label), label.swapcase()))
    return {folded(label): unicodedata.normalize("NFC", label).strip() for label in rarest_first}


def letters(name: str) -> str:
    """A name in lower case, without its digits, spaces, punctuation and version such as `v2`."""
    return re.sub(r"(?<![a-z])v\d|[\W\d_]", "", folded(name))


def names_packing(name: str) -> bool:
    """Whether a name is like `images`, `dataset_v2` or `part 1`."""
    return bool(letters(name) and _PACKING.fullmatch(letters(name)))


def names_unlabelled(name: str) -> bool:
    """Whether a name is like `seg_pred` or `unlabelled images`."""
    return bool(_UNLABELLED.fullmatch(letters(name)))


def split_named(name: str) -> str | None:
    """The split that a name stands for, whatever lies beside it.

    >>> [split_named(name) for name in ("Training Data", "val2017", "seg_test", "train_station")]
    ['train', 'val', 'test', None]
    """
    match = _SPLIT.fullmatch(letters(name))
    return SPLIT_NAMES[match[1]] if match else None


def splits_among(names: Iterable[str]) -> dict[str, str]:
    """The split of each name that has one, including names that differ only in the word for a split.

    >>> splits_among(["xray_train", "xray_test", "test tube"])
    {'xray_train': 'train', 'xray_test': 'test'}
    """
    splits: dict[str, str] = {}
    families: dict[str, dict[str, str]] = {}
    for name in names:
        words = re.findall(r"[^\W\d_]+", folded(re.sub("(?<=[a-z])(?=[A-Z])", " ", name)))
        if split := split_named(name):
            splits[name] = split
        elif len(found := [word for word in words if word in SPLIT_NAMES]) == 1:
            rest = "".join(word for word in words if word not in found)
            families.setdefault(rest, {})[name] = SPLIT_NAMES[found[0]]
    for family in families.values():
        if len(set(family.values())) > 1:
            splits |= family
    return splits


def single_label(tags: Iterable[str], where: str) -> str:
    """The one class among the tags, or an empty text if there is none."""
    kept = list({folded(tag): tag.strip() for tag in tags if tag.strip()}.values())
    if len(kept) > 1:
        raise InputError(
            f"{where} has several tags: {', '.join(map(repr, kept))}. Each image must have exactly one "
            "class. Keep one tag, or give the combination a name of its own, such as "
            f"{'_and_'.join(kept[:2])!r}."
        )
    return "".join(kept)
