"""How hard one swarm searches."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from scenejax.stages.settings import require_one_of, require_whole
from scenejax.stages.trained import SEGMENT
from scenejax.swarm.rules import RULES

_KEEP_ONE_IN = 3
_EARLY_IMAGES = 1000


class Rung(NamedTuple):
    """One round of successive halving."""

    share: float  # of a trial's steps that are done at its end
    images: float  # the most training images for the stages behind the network

    @property
    def is_last(self) -> bool:
        return self.share == 1

    def steps(self, total: int) -> int:
        return min(math.ceil(self.share * total / SEGMENT) * SEGMENT, total)


@dataclass(frozen=True)
class Effort:
    """The most that a swarm may spend. A time budget can only lower it.

    >>> [rung.steps(900) for rung in sj.Effort(rungs=3).ladder()]
    [100, 300, 900]

    Attributes:
        particles: Candidates in a generation.
        generations: Generations in all.
        steps: Training steps of a whole trial. `None` is a fifth of the network's own `steps`.
        rungs: Rounds of successive halving. Each keeps the best third and triples their steps. 1 is none.
        rule: "mpso", "screened", "pso" or "random".
    """

    particles: int = 6
    generations: int = 3
    steps: int | None = None
    rungs: int = 2
    rule: str = "mpso"

    def __post_init__(self) -> None:
        require_whole(self, "particles", "generations", most=10_000)
        require_whole(self, "rungs", most=8)
        require_whole(self, *(() if self.steps is None else ("steps",)))
        require_one_of(self, "rule", *RULES)

    def ladder(self) -> list[Rung]:
        early = [Rung(_KEEP_ONE_IN**-power, _EARLY_IMAGES) for power in range(self.rungs - 1, 0, -1)]
        return [*early, Rung(1, math.inf)]


def survivors(count: int) -> int:
    """How many of a rung's networks go on to the next."""
    return math.ceil(count / _KEEP_ONE_IN)
