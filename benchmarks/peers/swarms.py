"""pyswarms, set up as its users would."""

import contextlib
import logging
import tempfile
from collections.abc import Callable

import numpy as np

import scenejax as sj

# It writes a log into the current folder, and turns on logging for everyone.
_SCRATCH = tempfile.TemporaryDirectory()
with contextlib.chdir(_SCRATCH.name):
    from pyswarms.single import GlobalBestPSO
logging.disable(logging.INFO)


def pyswarms_minimize(
    objective: Callable[[np.ndarray], np.ndarray],
    starts: np.ndarray,
    generations: int,
    low: float,
    high: float,
) -> tuple[float, np.ndarray]:
    """The least loss, and its position."""
    (particles, dimensions), speed = starts.shape, (high - low) * sj.MPSO.max_speed
    bounds = np.full(dimensions, low), np.full(dimensions, high)
    # pyswarms has no defaults, so it gets the constants and the speed limit of our plain PSO.
    options = dict(zip(("w", "c1", "c2"), sj.PSO().coefficients(0), strict=True))
    with contextlib.chdir(_SCRATCH.name):
        swarm = GlobalBestPSO(
            particles, dimensions, options, bounds, velocity_clamp=(-speed, speed), init_pos=starts
        )
    return swarm.optimize(objective, generations, verbose=False)
