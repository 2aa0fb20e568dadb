import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

import scenejax as sj
from scenejax.swarm.surrogate import empty_memory, lower_confidence_bound

KEY = jax.random.key(0)
RULES = [sj.MPSO, sj.PSO, sj.RandomSearch]


@pytest.mark.parametrize("total", [7, 10, 100])
def test_schedules_equal_the_equations(total):
    for t in range(total + 1):
        inertia = 0.9 if t < total / 5 else 1 / (1 + math.exp((10 * t - 2 * total) / total))
        expected = inertia, 2.5 - 2 * t / total, 0.5 + 2 * t / total
        np.testing.assert_allclose(sj.MPSO(generations=total).coefficients(jnp.int32(t)), expected, rtol=1e-5)


def test_inertia_drops_to_a_half_at_a_fifth_of_the_way():
    assert [float(sj.MPSO(generations=10).coefficients(t)[0]) for t in (1, 2)] == pytest.approx([0.9, 0.5])


@pytest.mark.parametrize("rule", [*RULES, sj.ScreenedMPSO])
def test_positions_and_speeds_stay_in_bounds_and_bests_never_worsen(rule):
    swarm, random = rule(particles=9, generations=25), np.random.default_rng(0)
    state = swarm.init(KEY, 4)
    for _ in range(25):
        before, state = state, swarm.tell(state, random.normal(size=9))
        assert ((state.positions >= 0) & (state.positions <= 1)).all()
        assert (abs(state.velocities) <= swarm.max_speed).all()
        assert (state.best_losses <= before.best_losses).all()


@pytest.mark.parametrize("rule", [*RULES, sj.ScreenedMPSO])
def test_diverged_particles_never_become_the_best(rule):
    swarm = rule(particles=4)
    state = swarm.tell(swarm.init(KEY, 2), np.full(4, np.nan))
    assert np.isfinite(state.positions).all()
    asked = swarm.ask(state)
    state = swarm.tell(state, np.array([np.nan, -np.inf, 7, np.inf]))
    assert state.best_loss == 7
    np.testing.assert_array_equal(state.best_position, asked[2])


def test_first_particles_start_where_asked():
    np.testing.assert_array_equal(
        sj.MPSO(particles=3).init(KEY, 2, np.array([[0.25, 1]])).positions[0], [0.25, 1]
    )


def test_rescoring_forgets_old_losses():
    swarm = sj.MPSO(particles=2)
    state = swarm.rescore(swarm.tell(swarm.init(KEY, 1), np.array([1.0, 2.0])), np.array([9.0, 8.0]))
    assert state.best_loss == 8
    np.testing.assert_array_equal(state.best_position, state.best_positions[1])


def test_swarms_beat_random_search_on_mixed_dimensions_under_jit_and_vmap():
    space = {"x": sj.Real(-5, 5), "rate": sj.LogReal(1e-5, 1), "n": sj.Int(1, 20), "c": sj.Choice(3, 0, 5)}

    def objective(at):
        return (at["x"] - 1) ** 2 + (jnp.log10(at["rate"]) + 2) ** 2 + abs(at["n"] - 7) + at["c"]

    def solve(rule):
        run = jax.vmap(lambda key: sj.swarm.minimize(key, objective, space, rule(30, 60)))
        return jax.jit(run)(jax.random.split(KEY, 7))

    mpso, pso, random = map(solve, RULES)
    assert max(np.median(mpso.loss), np.median(pso.loss)) < 1e-3 < np.median(random.loss)
    assert np.median(mpso.settings["n"]) == 7


def test_the_surrogate_equals_scikit_learns_gaussian_process_on_ranks():
    random = np.random.default_rng(0)
    seen, unseen, losses = random.random((9, 1)), random.random((20, 1)), random.normal(size=9)
    losses[3] = np.inf
    targets = 12**0.5 * ((stats.rankdata(losses) - 0.5) / 9 - 0.5)
    process = GaussianProcessRegressor(RBF(0.35), alpha=0.1, optimizer=None).fit(seen, targets)
    expected = np.subtract(*process.predict(unseen, return_std=True))
    np.testing.assert_allclose(
        lower_confidence_bound(empty_memory(14, 1).added(seen, losses))(unseen), expected, atol=1e-4
    )


def test_screening_finds_more_in_a_few_trials():
    space = {name: sj.Real(0, 1) for name in "abcde"}

    def median_loss(rule):
        def solve(key):
            return sj.swarm.minimize(
                key, lambda at: sum((x - 0.8) ** 2 for x in at.values()), space, rule(6, 4)
            ).loss

        return np.median(jax.jit(lambda keys: jax.lax.map(solve, keys))(jax.random.split(KEY, 60)))

    screened, plain, random = map(median_loss, (sj.ScreenedMPSO, sj.MPSO, sj.RandomSearch))
    assert 1.3 * screened < min(plain, random)
