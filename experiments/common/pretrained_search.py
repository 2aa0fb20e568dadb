"""A swarm over what matters behind frozen backbones."""

import os
from dataclasses import asdict, dataclass, field, replace

import numpy as np
from jaxtyping import PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.methods.heads.elm import ELM
from scenejax.methods.pretrained.trunks.catalog import TRUNKS
from scenejax.methods.pretrained.weights import find_weights
from scenejax.methods.restore.srcnn import SRCNN
from scenejax.model.fitted import fit
from scenejax.recipes.pretrained import PretrainedRecipe
from scenejax.stages.base import Stage
from scenejax.stages.compose import Chain, chain
from scenejax.stages.simple import Identity
from scenejax.swarm.space import Choice, Dimension, Int, LogReal
from scenejax.tuning.effort import Effort
from scenejax.tuning.found import Found
from scenejax.tuning.single import search

_PILOT_IMAGES = 450
# About one standard error of the pilot's difference.
_PILOT_MARGIN = 0.005
_TOKEN_LAYERS = Choice((-1,), (-1, -2, -3), (-1, -3, -5), (-1, -2, -3, -4, -5, -6))
_MAP_LAYERS = Choice((-1,), (-1, -2), (-1, -2, -3))


@dataclass(frozen=True)
class PretrainedSearch(PretrainedRecipe):
    """The swarm chooses layers, pooling, turns, fusion weights, the ELM's kernel, and restoration on or off.

    Attributes:
        restoration: Consider `restore`. Features of restored images cost a second pass over all data, so the
            swarm is offered it only if it leads on a pilot of 450 training images.
        restore: It learns from other photos, so that every split can share its features.
        effort: The swarm's size.
    """

    restoration: bool = True
    restore: SRCNN = field(default_factory=lambda: SRCNN(steps=600, photos="sample_photos"))
    effort: Effort = Effort(particles=6, generations=3)

    def require_weights(self) -> None:
        for name in self.backbones:
            find_weights(name, self.weights)

    def space(self) -> dict[str, Dimension]:
        space: dict[str, Dimension] = {"head.kernel": Choice("linear", "rbf"), "head.gamma": LogReal(0.1, 2)}
        space["head.standardize"] = Choice(False, True)
        for position, name in enumerate(self.backbones):
            tokens, at = TRUNKS[name].has_class_token, f"features.{name}"
            space[f"{at}.layers"] = _TOKEN_LAYERS if tokens else _MAP_LAYERS
            space[f"{at}.pooling"] = Choice(
                ("class", None, "class+mean+max") if tokens else (None, "mean+max")
            )
            if self.turns > 1:
                space[f"{at}.turns"] = Int(1, self.turns)
            if position:
                space[f"{at}.weight"] = LogReal(0.2, 2)
        return space

    def search(self, key: PRNGKeyArray, train: Data, workdir: str | os.PathLike | None = None) -> Found:
        """Searches by leaving one out, so `train` should hold the validation images too."""
        space = self.space()
        if self.restoration and self._restoration_leads(key, train):
            # Inside a chain the SRCNN is one fixed stage to the search, and is not halved.
            space["restore"] = Choice(Identity(), chain(self.restore))
        effort = self.effort
        if np.median(np.bincount(train.labels)) < 2:
            effort = replace(effort, particles=1, generations=1)  # Leaving one out would leave none.
        return search(key, self.pipeline(), space, train, workdir=workdir, **asdict(effort))

    def _restoration_leads(self, key: PRNGKeyArray, train: Data) -> bool:
        # Choosing by digest makes the pilots of different splits overlap, and so share cached features.
        pilot = train.take(
            np.argsort(train.groups if train.digests is None else train.digests, kind="stable")[
                :_PILOT_IMAGES
            ]
        )
        cheap = replace(self, backbones=self.backbones[:1], turns=1, flips=False).pipeline()

        def score(restorer: Stage) -> float:
            return (
                fit(key, cheap.with_settings({"restore": restorer}), pilot)
                .info["head"]
                .get("held_out_score", 0)
            )

        return len(np.unique(pilot.labels)) > 1 and score(self.restore) > score(Identity()) + _PILOT_MARGIN


def linear_probe(pipeline: Chain) -> Chain:
    """The same features under ridge regression, with the ridge chosen by leaving one out."""
    return pipeline.with_settings({"head": ELM(kernel="linear", standardize=False)})
