"""Several classifiers as one."""

import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.errors import InputError
from scenejax.stages.base import Info
from scenejax.stages.head import Head
from scenejax.stages.registry import register


@register("vote")
class Vote(Head):
    """The mean of the scores of classifiers that stand side by side in a `concat`.

    >>> both = sj.concat(*(sj.chain(sj.Shrink(side), sj.ELM(hidden=64)) for side in (8, 16)))
    >>> sj.fit(key, sj.chain(both, sj.Vote()), train).scores(images).shape
    (4, 8)

    Attributes:
        inverse_temperature: As in `Head`. A fit does not find it.
    """

    inverse_temperature: float | None = None

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        members, rest = divmod(data.shape[0], len(data.classes))
        if rest or len(data.shape) != 1:
            raise InputError("Vote needs a concat in front of it, each of whose parts ends in a head.")
        return equal_shares(members), {}

    def apply(self, state: PyTree, x: Float[Array, "n scores"]) -> Float[Array, "n classes"]:
        return (x.reshape(len(x), len(state["shares"]), -1) * state["shares"][None, :, None]).sum(1)


def equal_shares(members: int) -> PyTree:
    return {"shares": np.full(members, 1 / members, np.float32)}
