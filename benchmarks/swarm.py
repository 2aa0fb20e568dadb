"""Swarms on three shifted and rotated functions at equal evaluations, beside pyswarms and evosax.

A time is for all seeds together, and a result is their median. evosax is compiled as ours is: one `scan`,
under `vmap` over the seeds.
"""

from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.stats import special_ortho_group

import scenejax as sj
from benchmarks.measure import Row, Timed, cold_and_warm, installed, timed

GENERATIONS, DIMENSIONS = 200, 10
SEEDS_BY_PARTICLES = {40: 100, 10_000: 3}


# At the origin and along the axes, the minimum would favour rules that drift to the middle or move by axis.
_ROTATION = special_ortho_group.rvs(DIMENSIONS, random_state=7).astype(np.float32)
_SHIFT = np.random.default_rng(7).uniform(-0.7, 0.7, DIMENSIONS).astype(np.float32)


def _moved(x: Any, function: Callable) -> Any:
    return (x - _SHIFT * BOUNDS[function]) @ _ROTATION


def sphere(xp: ModuleType, x: Any) -> Any:
    return (_moved(x, sphere) ** 2).sum(-1)


def rosenbrock(xp: ModuleType, x: Any) -> Any:
    x = _moved(x, rosenbrock) + 1
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2).sum(-1)


def rastrigin(xp: ModuleType, x: Any) -> Any:
    x = _moved(x, rastrigin)
    return (x**2 + 10 - 10 * xp.cos(2 * np.pi * x)).sum(-1)


BOUNDS = {sphere: 5.12, rosenbrock: 2.048, rastrigin: 5.12}


def solve_ours(rule: type[sj.swarm.Swarm], function: Callable, particles: int, key: jax.Array) -> jax.Array:
    space = {f"x{axis}": sj.Real(-BOUNDS[function], BOUNDS[function]) for axis in range(DIMENSIONS)}
    swarm = rule(particles, GENERATIONS)
    return sj.swarm.minimize(key, lambda at: function(jnp, jnp.stack([*at.values()])), space, swarm).loss


def solve_evosax(function: Callable, particles: int, key: jax.Array) -> jax.Array:
    from evosax.algorithms import PSO

    swarm, bound = PSO(particles, jnp.zeros(DIMENSIONS)), BOUNDS[function]
    keys, (inertia, own, shared) = jax.random.split(key, GENERATIONS), sj.PSO().coefficients(0)
    options = swarm.default_params.replace(inertia_coeff=inertia, cognitive_coeff=own, social_coeff=shared)

    def generation(state: Any, key: jax.Array) -> tuple[Any, None]:
        positions, state = swarm.ask(key, state, options)
        positions = positions.clip(-bound, bound)
        return swarm.tell(key, positions, function(jnp, positions), state, options)[0], None

    starts = jax.random.uniform(keys[0], (particles, DIMENSIONS), minval=-bound, maxval=bound)
    first = swarm.init(key, starts, function(jnp, starts), options)
    return jax.lax.scan(generation, first, keys[1:])[0].best_fitness


def solve_pyswarms(function: Callable, particles: int, seed: int) -> float:
    from benchmarks.peers.swarms import pyswarms_minimize

    np.random.seed(seed)
    starts = np.random.uniform(-(bound := BOUNDS[function]), bound, (particles, DIMENSIONS))
    return pyswarms_minimize(partial(function, np), starts, GENERATIONS, -bound, bound)[0]


def in_each_state(solve: Callable, seeds: int) -> dict[str, Timed]:
    work = partial(jax.jit(jax.vmap(solve)), jax.random.split(jax.random.key(0), seeds))
    return cold_and_warm(work) | {"compiled": timed(work)}


def run(demo: bool) -> Iterator[Row]:
    has_pyswarms, has_evosax = installed("pyswarms"), installed("evosax")
    for particles, seeds in {40: 2}.items() if demo else SEEDS_BY_PARTICLES.items():
        for function in BOUNDS:
            peers = {}
            if has_evosax:
                jax.eval_shape(partial(solve_evosax, function, 2), jax.random.key(0))  # Imports it.
                peers["evosax"] = in_each_state(partial(solve_evosax, function, particles), seeds)
            if has_pyswarms:
                solve_pyswarms(function, 2, 0)
                plain = timed(partial(list, map(partial(solve_pyswarms, function, particles), range(seeds))))
                peers["pyswarms"] = dict.fromkeys(("cold cache", "warm cache", "compiled"), plain)
            for rule in (sj.ElitePSO, sj.MPSO) if peers else ():
                for state, ours in in_each_state(
                    partial(solve_ours, rule, function, particles), seeds
                ).items():
                    for name, runs in peers.items():
                        case = f"{function.__name__}, {rule.__name__}, {particles:,} particles, {state}"
                        medians = (float(np.median(each.result)) for each in (ours, runs[state]))
                        yield Row(case, name, ours.seconds, runs[state].seconds, "median minimum", *medians)
