"""Fisher vectors on dense SIFT: alone, and voting beside a network that was trained from scratch."""

import logging
from dataclasses import replace

from jaxtyping import PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.methods.heads.elm import ELM
from scenejax.methods.heads.vote import Vote, equal_shares
from scenejax.methods.sparse.fisher import FisherVectors
from scenejax.methods.sparse.pooled import Normalize
from scenejax.methods.sparse.sift import SIFT
from scenejax.model.fitted import Model, fit
from scenejax.stages.compose import Chain, chain, concat
from scenejax.stages.simple import Shrink

_SIDE, _PATCHES, _STEP = 170, (10, 16, 26), 5


def fisher_pipeline(side: int = _SIDE, gaussians: int = FisherVectors.gaussians) -> Chain:
    """Patches shrink with images whose `side` is small."""
    scale = min(side / _SIDE, 1)
    sizes = tuple(dict.fromkeys(max(round(size * scale), 6) for size in _PATCHES))
    return chain(
        small=Shrink(_SIDE),
        sift=SIFT(sizes, max(round(_STEP * scale), 3), root=True, mirror=True),
        fisher=FisherVectors(gaussians),
        root=Normalize(power=0.5),
        head=ELM(kernel="linear", standardize=False),
    )


def with_fisher_vote(
    key: PRNGKeyArray, model: Model, data: Data, gaussians: int, least_score: float
) -> Model:
    """`model`, whose first stage restores images, with a second classifier behind that stage.

    The model comes back as it is if that classifier's held-out score is below `least_score`.
    """
    (name, restorer), rest = model.pipeline.parts[0], Chain(model.pipeline.parts[1:])
    restored = restorer.transform(model.state[name], data).cached("Restoring")
    second = fit(key, fisher_pipeline(data.shape[0], gaussians), restored)
    score = second.info["head"]["held_out_score"]
    logging.getLogger(__name__).info("Fisher vectors have a held-out score of %.3f.", score)
    if score < least_score:
        return model

    def behind_restorer(parts: dict, fisher: dict) -> dict:
        return {"network": {own: parts[own] for own in rest.names}, "fisher": fisher}

    temperatures = [each.head.inverse_temperature for each in (model, second)]
    vote = Vote(sum(filter(None, temperatures)) / 2 if all(temperatures) else None)
    return replace(
        model,
        pipeline=chain(**{name: restorer}, features=concat(network=rest, fisher=second.pipeline), head=vote),
        state={
            name: model.state[name],
            "features": behind_restorer(model.state, second.state),
            "head": equal_shares(2),
        },
        info={name: model.info[name], "features": behind_restorer(model.info, second.info), "head": {}},
    )
