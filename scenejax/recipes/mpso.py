"""SRCNN + DCNN-ELM, and the two-stage search over them."""

import os
from dataclasses import dataclass, field

from jaxtyping import PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.errors import InputError
from scenejax.methods.dcnn.stage import DCNN
from scenejax.methods.heads.elm import ELM
from scenejax.methods.restore.srcnn import SRCNN
from scenejax.stages.compose import Chain, chain
from scenejax.swarm.space import Dimension, Int, LogReal
from scenejax.tuning.effort import Effort
from scenejax.tuning.found import Found
from scenejax.tuning.two_stage import two_stage_search


@dataclass(frozen=True)
class Ranges:
    """The lowest and highest value of each searched setting. The defaults suit a few CPU cores."""

    size1: tuple[int, int] = (5, 11)
    size2: tuple[int, int] = (1, 3)
    size3: tuple[int, int] = (3, 7)
    count1: tuple[int, int] = (16, 64)
    count2: tuple[int, int] = (8, 32)
    depth: tuple[int, int] = (3, 5)
    stride: tuple[int, int] = (2, 3)
    kernel: tuple[int, int] = (3, 7)
    width: tuple[int, int] = (16, 48)
    learning_rate: tuple[float, float] = (5e-3, 8e-2)

    def __post_init__(self) -> None:
        for name, bounds in vars(self).items():
            if len(bounds) != 2 or not all(isinstance(bound, int | float) for bound in bounds):
                raise InputError(f"The range of {name} is {bounds}; it must be two numbers: (low, high).")

    def space(self) -> dict[str, Dimension]:
        """Sizes stay odd. Counts go in eights, which vector units like, and so fewer shapes are compiled."""
        return {
            "restore.size1": Int(*self.size1, step=2),
            "restore.size2": Int(*self.size2, step=2),
            "restore.size3": Int(*self.size3, step=2),
            "restore.count1": Int(*self.count1, step=8),
            "restore.count2": Int(*self.count2, step=8),
            "features.depth": Int(*self.depth),
            "features.stride": Int(*self.stride),
            "features.kernel": Int(*self.kernel, step=2),
            "features.width": Int(*self.width, step=8),
            "features.learning_rate": LogReal(*self.learning_rate),
        }


@dataclass(frozen=True)
class MPSORecipe:
    """The whole method. Its three stages are the paper's start network, with the winner's training steps.

    The other fields are the arguments of `two_stage_search`.
    """

    restore: SRCNN = field(default_factory=SRCNN)
    features: DCNN = field(default_factory=lambda: DCNN(depth=3, width=16, steps=5000))
    head: ELM = field(default_factory=lambda: ELM(kernel="rbf", gamma=1.0))
    ranges: Ranges = Ranges()
    restoration: Effort = Effort(particles=6, generations=2, steps=360)
    classification: Effort = Effort(particles=6, generations=4, steps=480)
    cycles: int = 2
    nested: bool = False
    baseline: bool = True
    minutes: float | None = None

    @property
    def pipeline(self) -> Chain:
        return chain(restore=self.restore, features=self.features, head=self.head)

    def search(
        self, key: PRNGKeyArray, train: Data, validation: Data, workdir: str | os.PathLike | None = None
    ) -> Found:
        """Runs the search. A second particle starts at `DCNN()`'s defaults, a deeper and wider network."""
        return two_stage_search(
            key,
            self.pipeline,
            self.ranges.space(),
            train,
            validation,
            restoration=self.restoration,
            classification=self.classification,
            cycles=self.cycles,
            nested=self.nested,
            starts=[{"features.depth": DCNN.depth, "features.width": DCNN.width}],
            baseline=self.baseline,
            minutes=self.minutes,
            workdir=workdir,
        )


def small_budget() -> MPSORecipe:
    """A short search, for about a thousand images of 32×32."""
    return MPSORecipe(
        restore=SRCNN(steps=300, scale=2),
        features=DCNN(depth=3, width=16, steps=600, max_width=64, views=4, mixup=0),
        ranges=Ranges(size2=(1, 1), depth=(2, 4), stride=(1, 2), kernel=(3, 5), width=(16, 40)),
        restoration=Effort(particles=3, generations=2, steps=100),
        classification=Effort(particles=6, generations=2, steps=120),
    )


def paper_budget() -> MPSORecipe:
    """40 particles and 7 generations at each level, batch 25, on 256×256 images."""
    return MPSORecipe(
        restore=SRCNN(steps=10_000),
        features=DCNN(depth=3, width=16, size=256, steps=20_000),
        ranges=Ranges(
            size2=(1, 5), count1=(16, 96), count2=(8, 48), depth=(2, 6), stride=(1, 4), width=(16, 64)
        ),
        restoration=Effort(particles=40, generations=7, steps=1800, rungs=3),
        classification=Effort(particles=40, generations=7, steps=1800, rungs=3),
        cycles=7,
    )
