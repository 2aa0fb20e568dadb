"""Search spaces and particle swarms, for any objective."""

from scenejax.swarm.minimizing import minimize
from scenejax.swarm.rules import MPSO, PSO, ElitePSO, RandomSearch, ScreenedMPSO, Swarm, SwarmState
from scenejax.swarm.space import Choice, Int, LogReal, Real, Space

__all__ = [
    "MPSO",
    "PSO",
    "Choice",
    "ElitePSO",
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
