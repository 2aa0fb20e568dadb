"""pyswarms, set up as its users would."""

import contextlib
import logging
import tempfile
from collections.abc import Callable

import numpy as np

import scenejax as sj

# pyswarms has no defaults, so it gets the field's usual constants and, as ours has, a speed limit.
INERTIA, PULL = 0.7298, 1.49618

# It writes a log into the current folder, and turns on logging for everyone.
with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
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
    bounds, options = (
        (np.full(dimensions, low), np.full(dimensions, high)),
        {"w": INERTIA, "c1": PULL, "c2": PULL},
    )
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        swarm = GlobalBestPSO(
            particles, dimensions, options, bounds, velocity_clamp=(-speed, speed), init_pos=starts
        )
        return swarm.optimize(objective, generations, verbose=False)
