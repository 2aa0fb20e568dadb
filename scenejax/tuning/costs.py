"""Seconds from arithmetic. The model reads no clock, so a seed gives the same plan every time."""

from dataclasses import dataclass

import jax
import numpy as np

from scenejax.runtime.population import on_accelerator
from scenejax.runtime.threads import cores
from scenejax.stages.base import Shape
from scenejax.stages.compose import Chain
from scenejax.stages.trained import Trained
from scenejax.tuning.candidates import Candidate, Family
from scenejax.tuning.effort import Rung, survivors

# Operations a second, a little below what a recent server reaches. More cores help less and less.
_CORE_RATE = 170e9
_CORE_SCALING = 0.8
_ACCELERATOR_RATE = 8e12
_COMPILE_SECONDS = 1.5
_SAMPLED_POINTS = 16


def machine_rate() -> float:
    """The operations a second that plans assume."""
    if on_accelerator():
        return _ACCELERATOR_RATE * jax.local_device_count()
    return _CORE_RATE * cores() ** _CORE_SCALING


@dataclass(frozen=True)
class CostModel:
    """Expected seconds for training and validation images of one shape."""

    shape: Shape
    train: int
    validation: int

    def fitting(self, pipeline: Chain, images: float | None = None) -> float:
        """Fitting on `images` training images, or all, and passing them and the validation images on."""
        count = int(min(images or self.train, self.train))
        cost = pipeline.cost(self.shape, count)
        networks = sum(isinstance(stage, Trained) for _, stage in pipeline.parts)
        return (
            cost.fit + cost.apply * (count + self.validation)
        ) / machine_rate() + networks * _COMPILE_SECONDS

    def final(self, pipeline: Chain) -> float:
        """Fitting on all images, then scoring a test set as large as the validation set."""
        return CostModel(self.shape, self.train + self.validation, self.validation).fitting(pipeline)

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
        return work / machine_rate() + scoring + (0 if steps_done else _COMPILE_SECONDS)

    def generation(self, family: Family) -> float:
        """One generation of typical candidates, with the prefixes that they do not share."""
        positions = np.random.default_rng(0).random((_SAMPLED_POINTS, len(family.space)))
        candidates = [family.candidate(family.space.decode(position)) for position in positions]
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
