"""Each method's settings for a user's data. The machine's speed counts only under a time budget."""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.errors import InputError
from scenejax.methods.pretrained.fusion.stage import Fusion
from scenejax.methods.pretrained.trunks.catalog import SIGLIP, TRUNKS
from scenejax.methods.pretrained.weights import find_weights
from scenejax.model.fitted import fit
from scenejax.recipes.few_labels import few_label_pipeline, has_few_labels, label_counts
from scenejax.recipes.mpso import MPSORecipe, small_budget
from scenejax.recipes.pretrained import PretrainedRecipe
from scenejax.recipes.sparse import SparseRecipe
from scenejax.runtime.seeding import host_random
from scenejax.stages.compose import Chain, chain
from scenejax.stages.held_out import groups_per_class

# Each list goes from the quickest to the slowest.
_REDUCED = [PretrainedRecipe(("dinov2_small",), size=size) for size in (112, 154)]
_USUAL = [PretrainedRecipe((name,)) for name in ("dinov2_small", SIGLIP)]
_ENLARGED = [PretrainedRecipe((SIGLIP, "dinov2_base"), flips=flips) for flips in (False, True)]
_PILOT_IMAGES = 600
_LEAST_POOL = 100
_LEAST_GAIN = 0.005
# The share of a budget that passes over the images may take.
_PASSES = 0.65
# A backbone takes about this many times as long as matrix products with as much arithmetic.
_BACKBONE_OVERHEAD = 1.3
_OPERATIONS_PER_DESCRIPTOR = 4e6
_MANY_IMAGES = 6000
_MOST_FEATURE_VALUES = 2**28

_log = logging.getLogger(__name__)


class Request(NamedTuple):
    """What a method is asked to do.

    Attributes:
        images: How many images must be read in all, test images too.
        rate: The machine's operations a second.
        backbones: The user's choice, or none.
        about, descriptions: What the user said of the images, and of their classes.
    """

    key: PRNGKeyArray
    train: Data
    images: int
    minutes: float | None
    rate: float
    backbones: tuple[str, ...]
    about: str | None = None
    descriptions: Mapping[str, str] | None = None

    @property
    def allowance(self) -> float:
        """The operations that each image may cost."""
        return _PASSES * 60 * (self.minutes or math.inf) * self.rate / self.images

    def announce(self, choice: str, operations: float) -> None:
        minutes = operations * self.images / self.rate / 60
        time = f"about {minutes:.0f} minutes" if minutes >= 1.5 else "a minute or less"
        _log.info("Using %s. On this machine, expect %s; cached work takes less.", choice, time)


def _operations(names: tuple[str, ...], size: int = 224, flips: bool = False) -> float:
    """For one image."""
    return (
        _BACKBONE_OVERHEAD * sum(TRUNKS[n].gigaflops for n in names) * 1e9 * (size / 224) ** 2 * (1 + flips)
    )


def _in_words(recipe: PretrainedRecipe) -> str:
    return f"{' and '.join(recipe.backbones)} at {recipe.size} pixels{', with mirror images' * recipe.flips}"


def _require_weights(names: tuple[str, ...]) -> None:
    try:
        for name in names:
            find_weights(name, None)
    except InputError as error:
        raise InputError(
            f"{error} The methods 'sparse' and 'mpso' need neither weights nor a network."
        ) from error


def with_affordable_pool(request: Request) -> Request:
    """A time budget leaves out unlabelled images before it settles for a weaker backbone."""
    train, each = request.train, _operations(request.backbones or (SIGLIP,))
    pool = host_random(request.key).permutation(np.flatnonzero(~train.is_labelled))
    spare = request.images * request.allowance / each - (request.images - len(pool))
    if not len(left_out := pool[int(np.clip(spare, _LEAST_POOL, len(train) + _LEAST_POOL)) :]):
        return request
    _log.info("The time budget leaves out %d of the %d unlabelled images.", len(left_out), len(pool))
    kept = train.take(np.setdiff1d(np.arange(len(train)), left_out))
    return request._replace(train=kept, images=request.images - len(left_out))


def _with_few_labels(request: Request) -> Chain | None:
    """`None` if there is neither a pool nor a backbone that knows names."""
    counts, has_pool = label_counts(request.train), not request.train.is_labelled.all()
    is_needed = has_pool or not counts.all()
    if not (request.backbones or is_needed or _operations((SIGLIP,)) <= request.allowance):
        return None
    recipe = PretrainedRecipe(request.backbones or (SIGLIP,))
    if SIGLIP not in recipe.backbones and not counts.all():
        raise InputError(
            f"The class {request.train.classes[counts.argmin()]!r} has no labelled image, and only the "
            f"backbone {SIGLIP} can know a class by its name. Use that, or label an image of each class."
        )
    if SIGLIP not in recipe.backbones and not has_pool:
        return None
    _require_weights(recipe.backbones)
    request.announce(_in_words(recipe), _operations(recipe.backbones))
    return few_label_pipeline(recipe, request.about, request.descriptions, int(counts.sum()))


def pretrained(request: Request) -> Chain:
    """Frozen backbones under a kernel ELM. A small set gets a slower one only for a measured gain."""
    if has_few_labels(request.train) and (few := _with_few_labels(request)):
        return few

    def operations(recipe: PretrainedRecipe) -> float:
        return _operations(recipe.backbones, recipe.size, recipe.flips)

    def pipeline(recipe: PretrainedRecipe) -> Chain:
        _require_weights(recipe.backbones)
        is_large = len(request.train) > _MANY_IMAGES
        fewer = {f"features.{name}.layers": (-1,) for name in recipe.backbones if is_large}
        return recipe.pipeline().with_settings({"head.balance": 0.5, **fewer})

    def pilot_score(recipe: PretrainedRecipe) -> float:
        pilot = request.train.sample(max(_PILOT_IMAGES, 3 * len(request.train.classes)))
        score = fit(request.key, pipeline(recipe), pilot).info["head"]["held_out_score"]
        _log.info(
            "On %d training images, %s has a held-out score of %.3f.", len(pilot), _in_words(recipe), score
        )
        return score

    def affordable(recipes: list[PretrainedRecipe]) -> list[PretrainedRecipe]:
        return [recipe for recipe in recipes if operations(recipe) <= request.allowance]

    candidates = (
        affordable(_USUAL + _ENLARGED * bool(request.minutes)) or affordable(_REDUCED)[-1:] or _REDUCED[:1]
    )
    if request.backbones:
        candidates = [PretrainedRecipe(request.backbones)]
    elif groups_per_class(request.train) < 2:
        candidates = candidates[:2][-1:]  # Nothing can be held out, and the larger one is usually better.
    elif len(request.train) > _PILOT_IMAGES:
        candidates = candidates[1:] or candidates  # A pilot is too small to show a gain that counts here.
    chosen, *slower = candidates
    best = pilot_score(chosen) if slower else 1
    for recipe in slower:
        if best + _LEAST_GAIN >= 1 or (score := pilot_score(recipe)) < best + _LEAST_GAIN:
            break
        chosen, best = recipe, score
    request.announce(_in_words(chosen), operations(chosen))
    return pipeline(chosen)


def fusion(request: Request) -> Chain:
    """Fewer views and epochs where time is short. With very little, no block thaws."""
    stage = Fusion(request.backbones or Fusion.backbones)
    _require_weights(stage.backbones)
    passes = min(request.allowance / _operations(stage.backbones), 10)
    if passes < 5:
        step = math.lcm(32, *(TRUNKS[name].multiple for name in stage.backbones))
        size = max(step * int(np.clip(224 * math.sqrt(passes / 1.2), 64, 224) / step), step)
        stage = replace(stage, views=1, thaw=0, flips=False, size=size)
    elif passes < 10:
        stage = replace(stage, views=2, epochs=9, final_epochs=2, flips=False)
    choice = f"{' and '.join(stage.backbones)} at {stage.size} pixels, for up to {stage.epochs} epochs"
    request.announce(choice, passes * _operations(stage.backbones))
    return chain(model=stage)


def sparse(request: Request) -> Chain:
    """Patches shrink with small images. The pyramid is lower for large sets, and a budget thins the grid."""
    recipe, side, count = SparseRecipe(), request.train.shape[0], len(request.train)
    sizes = tuple(dict.fromkeys(max(round(size * min(side / 128, 1)), 6) for size in recipe.sift.sizes))
    each_place = _OPERATIONS_PER_DESCRIPTOR * recipe.codes.atoms / 1024 * len(sizes) * 2
    places = max(request.allowance / each_place, 36)
    step = math.ceil(max(min(recipe.sift.step, side / 16), side / math.sqrt(places)))
    levels = max(
        n for n in (1, 2, 3) if n == 1 or 4**n // 3 * recipe.codes.atoms * count <= _MOST_FEATURE_VALUES
    )
    request.announce(f"sparse codes of SIFT patches, {step} pixels apart", each_place * (side / step) ** 2)
    sift, pyramid = replace(recipe.sift, sizes=sizes, step=step), replace(recipe.pyramid, levels=levels)
    return replace(recipe, sift=sift, pyramid=pyramid).pipeline()


def mpso(request: Request) -> MPSORecipe:
    """A few small images get a small search. The search tells its own expected time."""
    is_small = len(request.train) * request.train.shape[0] ** 2 < 2**21
    return replace(small_budget() if is_small else MPSORecipe(), baseline=False, minutes=request.minutes)
