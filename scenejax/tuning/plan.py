"""Turning a time budget into particles, generations and steps."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from scenejax.stages.compose import Chain
from scenejax.stages.trained import SEGMENT, Trained
from scenejax.tuning.candidates import Family
from scenejax.tuning.costs import CostModel
from scenejax.tuning.effort import Effort

# The search's part of a budget. The rest trains the winner.
SEARCH_SHARE = 0.5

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


def plan_search(
    families: Sequence[Family], seconds_for: Callable[[Sequence[Family]], float], budget: float | None
) -> list[Effort]:
    """The largest efforts, up to those asked for, that `seconds_for` expects to fit the search's share."""
    families = [_with_steps_set(family) for family in families]
    if budget is None:
        return [family.effort for family in families]
    for name, floor in _CUTS:
        while seconds_for(families) > SEARCH_SHARE * budget:
            smaller = [replace(family, effort=_cut(family.effort, name, floor)) for family in families]
            if smaller == families:
                break
            families = smaller
    if (least := seconds_for(families)) > budget:
        logging.getLogger(__name__).warning("Even the smallest search needs about %.1f minutes.", least / 60)
    return [family.effort for family in families]


def _with_steps_set(family: Family) -> Family:
    network = family.candidate(family.space.decode([1.0] * len(family.space))).network
    if network is None or family.effort.steps is not None or not network.steps:
        return family
    return replace(family, effort=replace(family.effort, steps=network.steps))


def _cut(effort: Effort, name: str, floor: int) -> Effort:
    value = getattr(effort, name)
    return (
        effort if value is None or value <= floor else replace(effort, **{name: max(value * 4 // 5, floor)})
    )


def with_share_of_steps(pipeline: Chain, share: float) -> Chain:
    """The pipeline with each network's steps cut to a share, in whole segments."""
    return pipeline.with_settings(
        {
            f"{name}.steps": min(max(int(stage.steps * share) // SEGMENT, 1) * SEGMENT, stage.steps)
            for name, stage in pipeline.parts
            if isinstance(stage, Trained) and share < 1
        }
    )


def affordable_share(pipelines: Sequence[Chain], costs: CostModel, seconds: float) -> float:
    """The share of their steps with which the pipelines' final fits take about `seconds` together."""
    least, most = (sum(costs.final(with_share_of_steps(p, share)) for p in pipelines) for share in (0, 1))
    return 1.0 if most <= max(seconds, least) else max(seconds - least, 0) / (most - least)
