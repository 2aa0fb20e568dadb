"""The pipeline for few labels or none, and bringing together what it learns from."""

import os
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from scenejax.data.conforming import preparation_of
from scenejax.data.dataset import Data
from scenejax.data.labels.class_list import ClassesLike, parse_classes
from scenejax.data.pile import with_classes, with_pile
from scenejax.data.sources import load
from scenejax.data.splits import without_given_test
from scenejax.errors import InputError
from scenejax.methods.few_labels.stage import FewLabelELM
from scenejax.methods.pretrained.trunks.catalog import SIGLIP, TRUNKS
from scenejax.recipes.pretrained import PretrainedRecipe
from scenejax.stages.compose import Chain

Source = Data | str | os.PathLike

# With more labels than these, a plain ELM does as well, and needs neither names nor a pool.
_FEW_A_CLASS, _FEW_IN_ALL = 30, 2048
_LAYERS = (-1, -4)
_SIGLIP_ALONE = PretrainedRecipe((SIGLIP,))


def gather(
    data: Source, classes: ClassesLike | None, unlabelled: Source | None
) -> tuple[Data, dict[str, str]]:
    """All the images that may be trained on, and the descriptions of their classes."""
    described = None if classes is None else parse_classes(classes)
    if isinstance(data, str | os.PathLike):
        # Read together, copies of a test image are also found in the pile.
        pile, unlabelled = (None, unlabelled) if isinstance(unlabelled, Data) else (unlabelled, None)
        data = load(data, classes=described, unlabelled=pile)
        return without_given_test(data if unlabelled is None else with_pile(data, unlabelled))[
            0
        ], described or {}
    if not isinstance(data, Data):
        raise InputError(
            f"Expected a folder, a table or data from sj.data.load, but got {type(data).__name__}."
        )
    data = data if described is None else with_classes(data, described)
    if isinstance(unlabelled, str | os.PathLike):
        unlabelled = load(unlabelled, preparation=preparation_of(data), ignore_labels=True)
    return data if unlabelled is None else with_pile(data, unlabelled), described or {}


def label_counts(data: Data) -> np.ndarray:
    return np.bincount(data.labels[data.is_labelled], minlength=len(data.classes))


def has_few_labels(data: Data) -> bool:
    counts = label_counts(data)
    has_useful_pool = counts.sum() < len(data) and counts.sum() <= _FEW_IN_ALL
    return bool(counts.min() == 0 or np.median(counts) < _FEW_A_CLASS or has_useful_pool)


def few_label_pipeline(
    recipe: PretrainedRecipe = _SIGLIP_ALONE,
    about: str | None = None,
    descriptions: Mapping[str, str] | None = None,
    labels: int = 0,
) -> Chain:
    """Frozen backbones under a `FewLabelELM`, which uses the names if SigLIP 2 is among them.

    >>> few_label_pipeline(about="aerial photos")["head"].brief
    "FewLabelELM(names=True, about='aerial photos')"

    Args:
        labels: How many there are. More of them need a larger hidden layer.
    """
    backbones = tuple(sorted(recipe.backbones, key=lambda name: name != SIGLIP))
    head = FewLabelELM(
        names=SIGLIP in backbones,
        about=about,
        descriptions=tuple((name, text) for name, text in (descriptions or {}).items() if text),
        hidden=1024 * int(np.clip(-(-labels // 512), 1, 4)),
        weights=recipe.weights,
    )
    fewer = {f"features.{name}.layers": _LAYERS for name in backbones if TRUNKS[name].has_class_token}
    return replace(recipe, backbones=backbones).pipeline().with_settings({"head": head, **fewer})
