"""MPSO beside pyswarms on three test functions, at equal evaluations: the median result of 20 seeds."""

import contextlib
import logging
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import scenejax as sj
from benchmarks.measure import Row, seconds

PARTICLES, GENERATIONS, DIMENSIONS, SEEDS = 40, 200, 10, 20
# pyswarms has no defaults, so it gets the field's usual constants and, as ours has, a speed limit.
PEER_OPTIONS = {"w": 0.7298, "c1": 1.49618, "c2": 1.49618}


def sphere(xp: ModuleType, x: Any) -> Any:
    return (x**2).sum(-1)


def rosenbrock(xp: ModuleType, x: Any) -> Any:
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2).sum(-1)


def rastrigin(xp: ModuleType, x: Any) -> Any:
    return (x**2 + 10 - 10 * xp.cos(2 * np.pi * x)).sum(-1)


def compiled_solver(rule: type[sj.swarm.Swarm], function: Callable, bound: float) -> Callable[[], jax.Array]:
    space = {f"x{axis}": sj.Real(-bound, bound) for axis in range(DIMENSIONS)}

    def solve(key: jax.Array) -> jax.Array:
        swarm = rule(PARTICLES, GENERATIONS)
        return sj.swarm.minimize(key, lambda at: function(jnp, jnp.stack([*at.values()])), space, swarm).loss

    return partial(jax.jit(jax.vmap(solve)), jax.random.split(jax.random.key(0), SEEDS))


def solve_peer(optimizer: type, function: Callable, bound: float, results: list[float]) -> None:
    edge, speed = np.full(DIMENSIONS, bound), 2 * bound * sj.MPSO.max_speed
    for seed in range(SEEDS):
        np.random.seed(seed)
        swarm = optimizer(
            PARTICLES, DIMENSIONS, PEER_OPTIONS, bounds=(-edge, edge), velocity_clamp=(-speed, speed)
        )
        results.append(swarm.optimize(partial(function, np), GENERATIONS, verbose=False)[0])


def run() -> Iterator[Row]:
    # pyswarms writes a log into the current folder, and turns on logging for everyone.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        from pyswarms.single import GlobalBestPSO

        logging.disable(logging.INFO)
        for function, bound in ((sphere, 5.12), (rosenbrock, 2.048), (rastrigin, 5.12)):
            theirs: list[float] = []
            peer_seconds = seconds(partial(solve_peer, GlobalBestPSO, function, bound, theirs))
            for rule in (sj.MPSO, sj.PSO):
                solve = compiled_solver(rule, function, bound)
                times = {"with compilation": seconds(solve), "compiled": seconds(solve)}
                medians = float(np.median(solve())), float(np.median(theirs))
                for state, own_seconds in times.items():
                    case = f"{function.__name__}, {rule.__name__}, {state}"
                    yield Row(case, "pyswarms", own_seconds, peer_seconds, "median minimum", *medians)
