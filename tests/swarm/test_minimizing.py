import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import scenejax as sj
from benchmarks import swarm as benchmark

KEY = jax.random.key(0)
SPACE = {"x": sj.Real(-5, 5), "rate": sj.LogReal(1e-4, 1), "count": sj.Int(1, 9)}


def test_a_python_objective_gets_python_values_and_reaches_the_same_minimum():
    def plain(at):
        return math.cosh(at["x"] - 1.2345) + abs(math.log10(at["rate"]) + 2) + len(range(at["count"]))

    def traced(at):
        return jnp.cosh(at["x"] - 1.2345) + abs(jnp.log10(at["rate"]) + 2) + at["count"]

    for objective in (plain, traced):
        best = sj.swarm.minimize(KEY, objective, SPACE)
        found = {name: float(value) for name, value in best.settings.items()}
        assert found == pytest.approx({"x": 1.2345, "rate": 0.01, "count": 1}, rel=2e-3)
        assert best.history[-1] == best.loss and (np.diff(best.history) <= 0).all()


def test_without_jit_every_particle_is_called_and_faults_are_not_hidden():
    calls = []
    sj.swarm.minimize(KEY, lambda at: calls.append(at) or at["x"], SPACE, sj.PSO(4, 3), jit=False)
    assert len(calls) == 12
    with pytest.raises(KeyError, match="typo"):
        sj.swarm.minimize(KEY, lambda at: at["typo"], SPACE)
    with pytest.raises(sj.InputError, match="one number"):
        sj.swarm.minimize(KEY, lambda at: print(float(at["x"])), SPACE)


def test_the_default_rule_closes_in_further_than_plain_pso():
    def median(rule):
        solve = jax.vmap(lambda key: benchmark.solve_ours(rule, benchmark.sphere, 40, key))
        return np.median(solve(jax.random.split(KEY, 10)))

    assert median(sj.ElitePSO) < median(sj.PSO) / 10
