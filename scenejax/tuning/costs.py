"""Expected seconds, from each stage's arithmetic and the measured speed of the machine."""

import time
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import jax
import numpy as np

from scenejax.runtime.population import on_accelerator
from scenejax.stages.base import Shape
from scenejax.stages.compose import Chain
from scenejax.stages.trained import Trained
from scenejax.tuning.candidates import Candidate, Family
from scenejax.tuning.effort import Rung, survivors

# Training reaches about this share of the rate of plain matrix products.
_EFFICIENCY = 0.6
_COMPILE_SECONDS = 1.5
_SAMPLED_POINTS = 16
_SIDE, _MEASURED_SECONDS, _MOST_PRODUCTS = 768, 0.1, 200


@cache
def machine_rate() -> float:
    """The operations a second that this process reaches in float32 matrix products, on all its devices."""
    square, matrix = jax.jit(lambda x: x @ x), jax.device_put(np.ones((_SIDE, _SIDE), np.float32))
    square(matrix).block_until_ready()
    began, count, seconds = time.monotonic(), 0, 0.0
    while seconds < _MEASURED_SECONDS and count < _MOST_PRODUCTS:
        square(matrix).block_until_ready()
        count, seconds = count + 1, time.monotonic() - began
    devices = jax.local_device_count() if on_accelerator() else 1
    return devices * count * 2 * _SIDE**3 / max(seconds, 1e-3)


@dataclass(frozen=True)
class CostModel:
    """Expected seconds for training and validation images of one shape, at a `machine_rate`."""

    shape: Shape
    train: int
    validation: int
    rate: float

    def fitting(self, pipeline: Chain, images: float | None = None) -> float:
        """Fitting on `images` training images, or all, and passing them and the validation images on."""
        count = int(min(images or self.train, self.train))
        cost = pipeline.cost(self.shape, count)
        networks = sum(isinstance(stage, Trained) for _, stage in pipeline.parts)
        work = cost.fit + cost.apply * (count + self.validation)
        return work / (_EFFICIENCY * self.rate) + networks * _COMPILE_SECONDS

    def final(self, pipeline: Chain) -> float:
        """Fitting on all images, then scoring a test set as large as the validation set."""
        return replace(self, train=self.train + self.validation).fitting(pipeline)

    def typical_final(self, family: Family) -> float:
        return float(np.mean([self.final(family.whole(settings)) for settings in _typical(family)]))

    def rung(self, candidate: Candidate, rung: Rung, steps_done: int) -> float:
        """Training a candidate on to the end of a rung, and scoring it."""
        if candidate.network is None:
            return self.fitting(candidate.rest)
        network = candidate.network
        images = (
            min(rung.images, self.train) + self.validation if candidate.rest.parts else self.validation / 8
        )
        work = (rung.steps(network.steps) - steps_done) * network.step_cost(self.shape)
        work += images * network.cost(self.shape, 0).apply
        scoring = self.fitting(candidate.rest, rung.images)
        return work / (_EFFICIENCY * self.rate) + scoring + (0 if steps_done else _COMPILE_SECONDS)

    def generation(self, family: Family) -> float:
        """One generation of typical candidates, with the prefixes that they do not share."""
        candidates = [family.candidate(settings) for settings in _typical(family)]
        own_prefixes = len({candidate.prefix for candidate in candidates}) > 1

        def seconds(candidate: Candidate) -> float:
            count, done = family.effort.particles, 0
            total = count * self.fitting(candidate.prefix) * own_prefixes
            if candidate.network is None:
                return total + count * self.fitting(candidate.rest)
            for rung in family.effort.ladder():
                total += count * self.rung(candidate, rung, done)
                count, done = survivors(count), rung.steps(candidate.network.steps)
            return total

        return float(np.mean([seconds(candidate) for candidate in candidates]))


def _typical(family: Family) -> list[dict[str, Any]]:
    positions = np.random.default_rng(0).random((_SAMPLED_POINTS, len(family.space)))
    return [family.space.decode(position) for position in positions]
