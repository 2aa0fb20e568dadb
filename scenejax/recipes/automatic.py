"""Each method's settings for a user's data, the machine, and the time allowed."""

import math
from dataclasses import replace

import numpy as np

from scenejax.data.dataset import Data
from scenejax.errors import InputError
from scenejax.nets.backbones.catalog import TRUNKS
from scenejax.recipes.mpso import MPSORecipe, small_budget
from scenejax.recipes.pretrained import PretrainedRecipe
from scenejax.recipes.sparse import SparseRecipe
from scenejax.runtime.population import on_accelerator
from scenejax.stages.compose import Chain
from scenejax.stages.fusion import Fusion
from scenejax.stages.pretrained import find_weights
from scenejax.tuning.costs import machine_rate

_BASE, _SMALL = ("dinov2_base",), ("dinov2_small",)
# From the most accurate to the quickest. Without a time budget, the third is the most that is tried.
_PRETRAINED = (
    {"backbones": (*_BASE, "densenet201"), "flips": True},
    {"backbones": (*_BASE, "densenet201")},
    {"backbones": _BASE},
    {"backbones": _SMALL},
    {"backbones": _SMALL, "size": 154},
    {"backbones": _SMALL, "size": 112},
)
_USUAL_MINUTES = 10
# The share of a budget that passes over the images may take.
_PASSES = 0.65
# A backbone takes these multiples of the time that its arithmetic would at the planned rate.
_WITH_WIDE_VECTORS, _WITHOUT = 0.5, 1.5
_OPERATIONS_PER_DESCRIPTOR = 5e6
_MANY_IMAGES = 6000
_MOST_FEATURE_VALUES = 2**28


def _seconds(names: tuple[str, ...], size: int = 224) -> float:
    """For one image."""
    extensions = np.show_config("dicts").get("SIMD Extensions", {}).get("found", [])
    is_wide = on_accelerator() or any(name.startswith("AVX512") for name in extensions)
    work = sum(TRUNKS[name].gigaflops for name in names) * 1e9 * (size / 224) ** 2
    return (_WITH_WIDE_VECTORS if is_wide else _WITHOUT) * work / machine_rate()


def _allowance(minutes: float | None, images: int) -> float:
    """Seconds for each image."""
    return _PASSES * 60 * (minutes or _USUAL_MINUTES) / images


def _require_weights(names: tuple[str, ...]) -> None:
    try:
        for name in names:
            find_weights(name, None)
    except InputError as error:
        raise InputError(
            f"{error} The methods 'sparse' and 'mpso' need neither weights nor a network."
        ) from error


def pretrained(train: Data, images: int, minutes: float | None) -> Chain:
    """The most accurate frozen backbones that can read `images` in the time, under a kernel ELM."""
    recipes = [PretrainedRecipe(**options) for options in _PRETRAINED[0 if minutes else 2 :]]  # type: ignore[arg-type]
    fitting = [
        r for r in recipes if _seconds(r.backbones, r.size) * (1 + r.flips) <= _allowance(minutes, images)
    ]
    recipe = (fitting or recipes[-1:])[0]
    _require_weights(recipe.backbones)
    fewer = {f"features.{name}.layers": (-1,) for name in recipe.backbones if len(train) > _MANY_IMAGES}
    return recipe.pipeline().with_settings({"head.balance": 0.5, **fewer})


def fusion(train: Data, images: int, minutes: float | None) -> Fusion:
    """Fewer views and epochs where time is short. With very little, no block thaws."""
    _require_weights(Fusion.backbones)
    passes = _allowance(minutes or 3 * _USUAL_MINUTES, images) / _seconds(Fusion.backbones)
    if passes >= 10:
        return Fusion()
    if passes >= 5:
        return Fusion(views=2, epochs=9, final_epochs=2, flips=False)
    size = 32 * int(np.clip(7 * math.sqrt(passes / 1.2), 2, 7))
    return Fusion(views=1, thaw=0, flips=False, size=size)


def sparse(train: Data, images: int, minutes: float | None) -> Chain:
    """Patches shrink with small images. The grid is coarser, and the pyramid lower, for large sets."""
    recipe, side = SparseRecipe(), train.shape[0]
    sizes = tuple(dict.fromkeys(max(round(size * min(side / 128, 1)), 6) for size in recipe.sift.sizes))
    affordable = (
        _allowance(minutes, images)
        * machine_rate()
        / (_OPERATIONS_PER_DESCRIPTOR * recipe.codes.atoms / 1024 * len(sizes) * 2)
    )
    step = math.ceil(max(min(recipe.sift.step, side / 16), side / math.sqrt(max(affordable, 36))))
    levels = max(
        n for n in (1, 2, 3) if n == 1 or 4**n // 3 * recipe.codes.atoms * len(train) <= _MOST_FEATURE_VALUES
    )
    sift, pyramid = replace(recipe.sift, sizes=sizes, step=step), replace(recipe.pyramid, levels=levels)
    return replace(recipe, sift=sift, pyramid=pyramid).pipeline()


def mpso(train: Data, images: int, minutes: float | None) -> MPSORecipe:
    """A few small images get a small search."""
    recipe = small_budget() if len(train) * train.shape[0] ** 2 < 2**21 else MPSORecipe()
    return replace(recipe, baseline=False, minutes=minutes or recipe.minutes)
