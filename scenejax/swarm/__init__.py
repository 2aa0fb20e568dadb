"""Search spaces and particle swarms, for any objective."""

from scenejax.swarm.rules import MPSO, PSO, RandomSearch, ScreenedMPSO, Swarm, SwarmState, minimize
from scenejax.swarm.space import Choice, Int, LogReal, Real, Space

__all__ = [
    "MPSO",
    "PSO",
    "Choice",
    "Int",
    "LogReal",
    "RandomSearch",
    "Real",
    "ScreenedMPSO",
    "Space",
    "Swarm",
    "SwarmState",
    "minimize",
]
