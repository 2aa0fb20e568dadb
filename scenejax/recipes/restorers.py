"""The restorers by name, and the one that a swarm designs."""

import os
from dataclasses import asdict, field, replace

from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.data.photos import photo_tiles
from scenejax.data.splits import hold_out
from scenejax.errors import InputError
from scenejax.methods.restore.filters import CLAHE, Bicubic, Bilateral, Dehaze, Restorer
from scenejax.methods.restore.patch_restorers import ANR, SC, APlus
from scenejax.methods.restore.srcnn import SRCNN, quick_srcnn
from scenejax.methods.restore.super_resolution import PHOTO_TILE
from scenejax.stages.base import Info, Stage
from scenejax.stages.compose import chain
from scenejax.stages.registry import register
from scenejax.stages.settings import require_known
from scenejax.swarm.space import Choice, Dimension, Int, LogReal
from scenejax.tuning.effort import Effort
from scenejax.tuning.single import search

_SEARCHED_TILES = 2**26 // PHOTO_TILE**2
_HELD_OUT = 0.15
_SPACE: dict[str, Dimension] = {
    "restore.size1": Int(5, 9, step=2),
    "restore.size2": Int(1, 5, step=2),
    "restore.size3": Int(3, 5, step=2),
    "restore.count1": Int(48, 64, step=16),
    "restore.count2": Int(24, 32, step=8),
    "restore.learning_rate": LogReal(3e-3, 8e-3),
}


@register("mpso_srcnn")
class SearchedSRCNN(Restorer):
    """The MPSO paper's first level on its own: a swarm chooses an SRCNN by PSNR on held-out images.

    A fitted model holds the winner, a plain `SRCNN`.

    Attributes:
        start: The first particle. It also gives the scale, the photos, and the winner's training steps.
        particles, generations, trial_steps: The swarm's size.
        minutes: A time budget, which includes the winner's training.
    """

    start: SRCNN = field(default_factory=lambda: quick_srcnn(6000))
    particles: int = 6
    generations: int = 2
    trial_steps: int = 600
    minutes: float | None = None

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        photos = self.start.photos
        data = photo_tiles(photos, PHOTO_TILE, _SEARCHED_TILES) if photos else data
        parts = hold_out(self.start.with_targets(data, _SEARCHED_TILES * PHOTO_TILE**2), _HELD_OUT)
        if parts.validation is None:
            raise InputError("Searching for an SRCNN needs at least two different photos.")
        effort = asdict(Effort(self.particles, self.generations, self.trial_steps))
        pipeline = chain(restore=replace(self.start, photos=None))
        found = search(key, pipeline, _SPACE, parts, parts.validation, minutes=self.minutes, **effort)
        winner = found.model.pipeline["restore"]
        names = ("steps", *(path.partition(".")[2] for path in _SPACE))
        info = {"winner": {name: winner.setting(name) for name in names}, "held_out_psnr": found.score}
        return found.model.state["restore"], info

    def settled(self, info: Info) -> SRCNN:  # type: ignore[override]
        return self.start.with_settings(info["winner"])

    def apply(self, state: PyTree, x: Float[Array, "n h w c"]) -> Float[Array, "n h w c"]:
        (size1, *_, count1), (size2, *_, count2), (size3, *_) = (
            state["params"][layer]["kernel"].shape for layer in ("extract", "map", "output")
        )
        return replace(self.start, size1=size1, size2=size2, size3=size3, count1=count1, count2=count2).apply(
            state, x
        )


def restorers(scale: int = 3, photos: str | os.PathLike | None = None) -> dict[str, Stage]:
    """Every restorer that needs no labels, with its usual settings. Those that learn get these arguments."""
    return {
        "bicubic": Bicubic(),
        "bilateral": Bilateral(),
        "clahe": CLAHE(),
        "dehaze": Dehaze(),
        "sc": SC(scale=scale, photos=photos),
        "anr": ANR(scale=scale, photos=photos),
        "aplus": APlus(scale=scale, photos=photos),
        "srcnn": quick_srcnn(2500, scale, photos),
        "mpso_srcnn": SearchedSRCNN(quick_srcnn(6000, scale, photos)),
    }


def restorer(name: str, scale: int = 3, photos: str | os.PathLike | None = None) -> Stage:
    """One of `restorers`.

    >>> sj.restorer("clahe")
    CLAHE(clip=3, tiles=8)
    """
    known = restorers(scale, photos)
    require_known(name, list(known), "restorer")
    return known[name]


def any_restorer(*names: str, scale: int = 3, photos: str | os.PathLike | None = None) -> Choice:
    """A dimension with which `search` chooses among these restorers, or all, by validation accuracy.

    >>> len(sj.any_restorer("bicubic", "dehaze").options)
    2
    """
    # Inside a chain an SRCNN is one fixed stage to the search, and is not halved.
    return Choice([chain(restorer(name, scale, photos)) for name in names or restorers()])
