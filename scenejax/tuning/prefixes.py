"""The fitted stages that trials begin with, kept so that neither a trial nor its model fits them again."""

import math

from jaxtyping import PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.runtime.batching import release_free_memory
from scenejax.stages.base import Info
from scenejax.stages.compose import Chain, fit_part, pass_through, stage_key
from scenejax.stages.trained import Trained
from scenejax.tuning.candidates import Candidate

_KEPT_BYTES = 2**28


class Prefixes:
    """What is not kept, as after a resume, is fitted again with the same key, and so comes out the same."""

    def __init__(self, key: PRNGKeyArray, data: Data) -> None:
        self._key, self._data = key, data
        self._fits: dict[Chain, tuple[PyTree, Info]] = {}
        self._outputs: dict[Chain, Data] = {}

    def keep(self, prefix: Chain, state: PyTree, info: Info) -> None:
        """Takes the fit of a prefix's last stage, made elsewhere."""
        self._fits[prefix] = state, info

    def data_after(self, prefix: Chain) -> Data:
        """The data behind a fitted prefix. The most recently used ones are kept, as far as they fit."""
        if not prefix.parts:
            return self._data
        if (after := self._outputs.pop(prefix, None)) is None:
            data = self.data_after(Chain(prefix.parts[:-1]))
            after = pass_through(prefix.parts[-1][1], self._last_fit(prefix)[0], data)
        self._outputs[prefix] = after
        while len(self._outputs) > 2 and sum(map(_bytes, self._outputs.values())) > _KEPT_BYTES:
            del self._outputs[oldest := next(iter(self._outputs))]
            if not isinstance(oldest.parts[-1][1], Trained):  # Networks are small, and slow to train.
                self._fits.pop(oldest, None)
        return after

    def release_data(self) -> None:
        self._outputs.clear()
        release_free_memory()

    def fitted(self, candidate: Candidate) -> tuple[PyTree, Info]:
        """The state and the info of `candidate.pipeline`, as its complete trial had them."""
        front, rest = candidate.front, candidate.rest
        state, info = fit_part(rest, self._key, self.data_after(front)) if rest.parts else ({}, {})
        for end, name in enumerate(front.names, 1):
            if name in candidate.pipeline.names:
                state[name], info[name] = self._last_fit(Chain(front.parts[:end]))
        return state, info

    def _last_fit(self, prefix: Chain) -> tuple[PyTree, Info]:
        if prefix not in self._fits:
            name, stage = prefix.parts[-1]
            data = self.data_after(Chain(prefix.parts[:-1]))
            self._fits[prefix] = fit_part(stage, stage_key(self._key, name), data)
        return self._fits[prefix]


def _bytes(data: Data) -> int:
    return math.prod(data.inputs.shape) * data.inputs.dtype.itemsize
