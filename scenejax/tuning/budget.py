"""Sharing a time budget: the winner's training is reserved first, and the search gets what is left."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from scenejax.stages.trained import SEGMENT
from scenejax.tuning.candidates import Family
from scenejax.tuning.costs import CostModel
from scenejax.tuning.effort import Effort
from scenejax.tuning.journal import Journal

FINAL_SHARES = "planned and allowed share of the final steps"

# Shares of a budget: what the plan fills, when all must be trained, and the most that is reserved.
_PLANNED, _TRAINED, _MOST_RESERVED = 0.9, 0.93, 0.75
# What gives way first, and how far. Each round of cuts leaves a search that is still worth running.
_CUTS = (
    ("generations", 3),
    ("particles", 6),
    ("steps", 300),
    ("generations", 2),
    ("particles", 4),
    ("steps", 100),
    ("generations", 1),
    ("particles", 2),
    ("steps", SEGMENT),
)


class Budget:
    """Every decision that depends on time. Each is journaled, and without `minutes` none cuts any work.

    Attributes:
        expected: The seconds that the trials so far should have taken.
        fell_behind: The clock has cut work that the plan allowed.
    """

    def __init__(self, journal: Journal, costs: CostModel, minutes: float | None) -> None:
        self._journal, self._costs = journal, costs
        self._seconds = None if minutes is None else 60 * minutes
        self.expected, self.fell_behind = 0.0, False
        self._for_winner = self._for_closing = 0.0

    def plan(
        self, families: Sequence[Family], searching: Callable[..., float], closing: float = 0
    ) -> list[Family]:
        """The families with the largest efforts that leave time to train a winner of the last one.

        `searching(*families)` gives the swarms' seconds, and `closing` is for any other work after them.
        """
        self._for_winner, self._for_closing = self._costs.typical_final(families[-1]), closing

        def efforts() -> list[dict]:
            planned = [_with_steps_set(family) for family in families]
            if self._seconds is not None:
                planned = _cut_to_fit(planned, searching, _PLANNED * self._seconds - self._reserved(1))
            return [asdict(family.effort) for family in planned]

        decided = zip(families, self._journal.decide("plan", efforts), strict=True)
        families = [replace(family, effort=Effort(**effort)) for family, effort in decided]
        if "seconds" not in self._journal.entries:
            self._announce(searching(*families))
        return families

    def reserve(self, seconds: float) -> None:
        """Makes room for a winner that takes longer to train than a typical one."""
        self._for_winner = max(self._for_winner, seconds)

    def is_late(self, entry: str, seconds: float) -> bool:
        """Whether work of so many expected seconds would eat into the reserve. Once true, it stays true."""
        name, slowdown = f"too late for {entry}", self._slowdown()
        if self._seconds is not None and not self.fell_behind:
            ends = self._journal.seconds + slowdown * seconds + self._reserved(slowdown)
            is_late = ends > _TRAINED * self._seconds
            self._journal.decide(name, lambda: is_late)
        self.fell_behind |= self._journal.entries.get(name, False)
        return self.fell_behind

    def final_share(self, least: float, most: float) -> float:
        """The share of its steps for a training that takes `least` seconds with none, and `most` with all."""

        def share(seconds: float) -> float:
            return 1 if seconds >= most else 0 if seconds <= least else (seconds - least) / (most - least)

        def shares() -> tuple[float, float]:
            if self._seconds is None:
                return 1, 1
            by_clock = (_TRAINED * self._seconds - self._journal.seconds) / self._slowdown()
            return share(_PLANNED * self._seconds - self.expected), share(by_clock)

        planned, allowed = self._journal.decide(FINAL_SHARES, shares)
        self.fell_behind |= allowed < planned
        return min(planned, allowed)

    def _reserved(self, slowdown: float) -> float:
        assert self._seconds is not None
        return min(slowdown * (self._for_winner + self._for_closing), _MOST_RESERVED * self._seconds)

    def _slowdown(self) -> float:
        return self._journal.seconds / self.expected if self.expected and self._journal.seconds else 1

    def _announce(self, searching: float) -> None:
        log, total = logging.getLogger(__name__), searching + self._for_winner + self._for_closing
        if self._seconds is not None and searching > self._seconds:
            log.warning("Even the smallest search needs about %.1f minutes.", searching / 60)
        else:
            minutes = min(total, self._seconds or total) / 60
            log.info("The search and the final training should take about %.1f minutes here.", minutes)


def _with_steps_set(family: Family) -> Family:
    network = family.candidate(family.space.decode([1.0] * len(family.space))).network
    if network is None or family.effort.steps is not None or not network.steps:
        return family
    return replace(family, effort=replace(family.effort, steps=network.steps))


def _cut_to_fit(families: list[Family], searching: Callable[..., float], seconds: float) -> list[Family]:
    def cut(family: Family, name: str, floor: int) -> Family:
        if (value := getattr(family.effort, name)) is None or value <= floor:
            return family
        return replace(family, effort=replace(family.effort, **{name: max(value * 4 // 5, floor)}))

    for name, floor in _CUTS:
        while (smaller := [cut(family, name, floor) for family in families]) != families:
            if searching(*families) <= seconds:
                return families
            families = smaller
    return families
