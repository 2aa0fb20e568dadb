"""From images to a model that can say when it is unsure, by any of the four methods."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from jaxtyping import PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.data.labels.class_list import ClassesLike
from scenejax.data.splits import require_classes
from scenejax.errors import InputError
from scenejax.methods.pretrained.fusion.stage import Fusion
from scenejax.methods.pretrained.trunks.catalog import TRUNKS
from scenejax.model.familiarity import familiarity
from scenejax.model.fitted import Model, model_of
from scenejax.recipes import automatic
from scenejax.recipes.few_labels import Source, gather, has_few_labels
from scenejax.recipes.mpso import MPSORecipe
from scenejax.stages.base import Stage
from scenejax.stages.compose import Chain, as_chain
from scenejax.stages.head import split_head
from scenejax.stages.settings import require_known
from scenejax.tuning.costs import machine_rate
from scenejax.tuning.found import Found
from scenejax.tuning.journal import Journal
from scenejax.tuning.session import require_budget, split_for_search

METHODS: dict[str, Callable[[automatic.Request], Chain | MPSORecipe]] = {
    "auto": automatic.pretrained,
    "mpso": automatic.mpso,
    "fusion": automatic.fusion,
    "sparse": automatic.sparse,
}
# No label shapes their features, so one pass over the images serves every fold of a cross-validation.
FROZEN_METHODS = ("auto", "sparse")
# Features that no cache holds cost a second pass, so only some images get one.
_SECOND_PASS_IMAGES, _SECOND_FUSION_PASS_IMAGES = 3000, 400
_WHY_UNUSED = {True: "there are labels enough", False: "only the method 'auto' learns from them"}

_log = logging.getLogger(__name__)


class Training(NamedTuple):
    """`features` is what enters the head, for all training images or a sample of them."""

    model: Model
    features: Data
    found: Found | None = None


def train(
    key: PRNGKeyArray,
    data: Source,
    method: str | Stage = "auto",
    *,
    classes: ClassesLike | None = None,
    about: str | None = None,
    unlabelled: Source | None = None,
    minutes: float | None = None,
    backbone: str | None = None,
    images: int | None = None,
    folder: Path | None = None,
) -> Training:
    """Trains on `data` and its validation view.

    >>> sj.train(key, train, model.pipeline).model.familiarity is None
    False

    Args:
        data: Loaded images, or a source as for `sj.data.load`, whose test split is then left out. Some
            images, or all, may have no label.
        method: One of `METHODS`, or a pipeline.
        classes: The names of all classes: a list, "a,b,c", a text file, or a dictionary of descriptions.
        about: What the images are, such as "aerial photos". `None` finds that from the images.
        unlabelled: More images to learn from. Any labels that they have are ignored.
        minutes: A rough time budget. Without one, the pipeline depends on the data alone.
        backbone: For "auto" and "fusion": a name as for `Backbone`, or several with commas between them.
        images: How many images the budget must cover, if more than `data`, such as test images too.
        folder: Keeps what lets a long training go on after a kill.
    """
    require_budget(minutes)
    backbones = backbone_names(backbone, method)
    require_few_label_method(method, about, unlabelled)
    data, descriptions = gather(data, classes, unlabelled)
    if method == "auto" or (isinstance(method, Stage) and not as_chain(method).needs_labels):
        require_classes(data, least=0 if len(data.classes) > 1 else 2)
    else:
        require_classes(data)
    if isinstance(method, str) and not (method == "auto" and has_few_labels(data.with_validation_joined())):
        if unused := int((~data.is_labelled).sum()):
            _log.info(
                "The %d images without a label are not used: %s.", unused, _WHY_UNUSED[method == "auto"]
            )
        data, images = data.labelled(), images and images - unused
    whole = data.with_validation_joined()
    chosen: Chain | MPSORecipe
    if isinstance(method, str):
        require_known(method, list(METHODS), "method")
        # A run that goes on after a kill must choose as it did before.
        rate = Journal(folder if minutes else None).decide("machine rate", machine_rate)
        count = images or len(whole)
        request = automatic.Request(key, whole, count, minutes, rate, backbones, about, descriptions)
        if method == "auto" and not whole.is_labelled.all():
            request = automatic.with_affordable_pool(request)
            data = whole = request.train
        chosen = METHODS[method](request)
    else:
        chosen = as_chain(method)

    found = None
    if isinstance(chosen, MPSORecipe):
        parts = split_for_search(data) if data.validation is None else (data, data.validation)
        found = chosen.search(key, replace(parts[0], validation=None), parts[1], folder and folder / "search")
        model, features = found.model, found.model.feature_data(whole.sample(_SECOND_PASS_IMAGES))
    else:
        model, features = _fit_with_features(key, chosen.suited_to(data.shape), data, folder)
    features = features.cached("Features")
    return Training(replace(model, familiarity=familiarity(features)), features, found)


def require_few_label_method(method: str | Stage, about: object, unlabelled: object) -> None:
    if about is not None and method != "auto":
        raise InputError("Only the method 'auto' takes `about`. In a pipeline, FewLabelELM has that setting.")
    if unlabelled is not None and isinstance(method, str) and method != "auto":
        raise InputError(f"The method {method!r} cannot learn from unlabelled images. Use 'auto'.")


def backbone_names(backbone: str | None, method: str | Stage) -> tuple[str, ...]:
    """The names in the user's text."""
    if backbone is None:
        return ()
    if method not in ("auto", "fusion"):
        raise InputError("Only the methods 'auto' and 'fusion' take a backbone.")
    names = tuple(dict.fromkeys(name.strip().lower() for name in backbone.split(",")))
    for name in names:
        require_known(name, list(TRUNKS), "backbone")
    return names


def _fit_with_features(
    key: PRNGKeyArray, pipeline: Chain, data: Data, folder: Path | None
) -> tuple[Model, Data]:
    (name, last), whole = pipeline.parts[-1], data.with_validation_joined()
    if isinstance(last, Fusion) and folder:
        pipeline = pipeline.with_settings({f"{name}.checkpoints": folder / "checkpoints"})
    # Behind features that saw no label, a head can judge itself, and needs no images set aside.
    judges_itself = not isinstance(last, Fusion) and not Chain(pipeline.parts[:-1]).uses_labels
    state, info, entered = pipeline.fit_and_keep(key, whole if judges_itself else data)
    model, (inner, _) = model_of(pipeline, state, info, data), split_head(last)
    entered = entered.with_validation_joined()
    return model, entered if inner is None else inner.transform(
        state[name], entered.sample(_SECOND_FUSION_PASS_IMAGES)
    )
