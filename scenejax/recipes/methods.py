"""From labelled images to a model that can say when it is unsure, by any of the four methods."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from jaxtyping import PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.data.splits import require_classes
from scenejax.model.familiarity import familiarity
from scenejax.model.fitted import Model, fit, model_of
from scenejax.recipes import automatic
from scenejax.recipes.mpso import MPSORecipe
from scenejax.stages.base import Stage, require_known
from scenejax.stages.compose import Chain, as_chain, chain, stage_key
from scenejax.stages.fusion import Fusion
from scenejax.tuning.found import Found
from scenejax.tuning.session import require_budget, split_for_search

METHODS: dict[str, Callable[[Data, int, float | None], Stage | MPSORecipe]] = {
    "auto": automatic.pretrained,
    "mpso": automatic.mpso,
    "fusion": automatic.fusion,
    "sparse": automatic.sparse,
}
# Features that no cache holds cost a second pass, so only some images get one.
_SECOND_PASS_IMAGES, _SECOND_FUSION_PASS_IMAGES = 3000, 400


class Training(NamedTuple):
    """`features` is what enters the head, for all training images or a sample of them."""

    model: Model
    features: Data
    found: Found | None = None


def train(
    key: PRNGKeyArray,
    data: Data,
    method: str | Stage = "auto",
    *,
    minutes: float | None = None,
    images: int | None = None,
    folder: Path | None = None,
) -> Training:
    """Trains on `data` and its validation view.

    >>> sj.train(key, train, model.pipeline).model.familiarity is None
    False

    Args:
        method: One of `METHODS`, or a pipeline.
        minutes: A rough time budget,
        images: within which so many images in all, such as test images too, must be read.
        folder: Keeps what lets a long training go on after a kill.
    """
    require_classes(data)
    require_budget(minutes)
    whole = data.with_validation_joined()
    chosen: Stage | MPSORecipe
    if isinstance(method, str):
        require_known(method, list(METHODS), "method")
        chosen = METHODS[method](whole, images or len(whole), minutes)
    else:
        chosen = method

    if isinstance(chosen, MPSORecipe):
        parts = (
            split_for_search(data)
            if data.validation is None
            else (replace(data, validation=None), data.validation)
        )
        found = chosen.search(key, *parts, folder and folder / "search")
        return _with_second_pass(found.model, whole.sample(_SECOND_PASS_IMAGES))._replace(found=found)
    if isinstance(chosen, Fusion):
        model = fit(key, chain(model=replace(chosen, checkpoints=folder and folder / "checkpoints")), data)
        return _with_second_pass(model, whole.sample(_SECOND_FUSION_PASS_IMAGES))
    pipeline = as_chain(chosen).suited_to(data.shape)
    if len(pipeline.parts) > 1 and not Chain(pipeline.parts[:-1]).uses_labels:
        return _in_one_pass(key, pipeline, whole)
    return _with_second_pass(fit(key, pipeline, data), whole.sample(_SECOND_PASS_IMAGES))


def _with_second_pass(model: Model, some: Data) -> Training:
    features = model.feature_data(some).cached("Features")
    return Training(replace(model, familiarity=familiarity(features)), features)


def _in_one_pass(key: PRNGKeyArray, pipeline: Chain, data: Data) -> Training:
    """As `fit`, but keeps the features."""
    front, (name, head) = Chain(pipeline.parts[:-1]), pipeline.parts[-1]
    state, info, features = front.fit_and_pass(key, data)
    state[name], info[name] = head.fit(stage_key(key, name), features := features.cached())
    model = model_of(pipeline, state, info, data)
    return Training(replace(model, familiarity=familiarity(features)), features)
