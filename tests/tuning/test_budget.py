"""Time budgets, on a mock clock that only training steps move."""

import itertools
import logging
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import scenejax as sj
from scenejax.recipes.restorers import SearchedSRCNN
from scenejax.stages import trained
from scenejax.tuning import costs, final, journal, session

KEY = jax.random.key(0)
NETWORK = sj.DCNN(depth=2, width=8, steps=400, views=1)
PIPELINE = sj.chain(features=NETWORK, head=sj.ELM(hidden=64))
RATES = {"features.learning_rate": sj.LogReal(1e-3, 1e-1)}
RESTORER = sj.SRCNN(size1=3, size3=3, count1=4, count2=4, steps=40)


class Machine:
    """`NETWORK` takes `measured` seconds a step when the machine is measured, and `actual` afterwards."""

    def __init__(self, shape):
        self.step = NETWORK.step_cost(shape)
        self.now, self.measured, self.actual, self.steps = 0.0, 1, 1, 0

    def rate(self):
        return self.step / self.measured / costs._EFFICIENCY


@pytest.fixture
def machine(stripes, monkeypatch):
    mock, population_map = Machine(stripes[0].shape), trained.population_map

    def timed(segment, states, examples, layout, repeats, on_repeat):
        steps = len(states) * repeats * trained.SEGMENT
        mock.steps += steps
        mock.now += mock.actual * steps * segment.stage.step_cost(stripes[0].shape) / mock.step
        return population_map(segment, states, examples, layout, repeats, on_repeat)

    monkeypatch.setattr(trained, "population_map", timed)
    monkeypatch.setattr(journal, "time", SimpleNamespace(monotonic=lambda: mock.now))
    monkeypatch.setattr(session, "machine_rate", mock.rate)
    return mock


def search(data, pipeline=PIPELINE, space=RATES, **options):
    return sj.search(KEY, pipeline, space, *data[:2], **({"particles": 3, "steps": 40} | options))


def steps_of(model, name="features"):
    return model.info[name]["steps"]


def score_of(model, data):
    return model.pipeline.score(model.state, data[1])


def assert_same_weights(one, other):
    jax.tree.map(np.testing.assert_array_equal, one.state, other.state)


def test_a_clock_three_times_too_fast_measures_a_third_of_the_rate(monkeypatch):
    def rate(tick):
        monkeypatch.setattr(costs, "time", SimpleNamespace(monotonic=itertools.count(0, tick).__next__))
        return costs.machine_rate.__wrapped__()

    if jax.default_backend() == "cpu":
        assert rate(0.02) == pytest.approx(2 * 768**3 / 0.02)
    assert rate(0.06) == pytest.approx(rate(0.02) / 3)


def test_without_a_budget_only_the_expected_time_depends_on_the_machine(stripes, machine, caplog):
    caplog.set_level(logging.INFO, "scenejax")
    quick, steps = search(stripes), machine.steps
    machine.measured = machine.actual = 1000
    slow = search(stripes)
    assert (slow.trials, slow.plan, slow.stopped_by_clock) == (quick.trials, quick.plan, False)
    assert_same_weights(slow.model, quick.model)
    assert steps_of(slow.model) == 400
    expected = [60 * record.args[0] for record in caplog.records if "should take" in record.msg]
    assert expected == pytest.approx([steps, 1000 * steps], rel=0.25)


@pytest.mark.parametrize("measured", [3, 1], ids=["from the start", "after the measurement"])
def test_a_clock_three_times_too_fast_cuts_the_search_and_not_the_winner(measured, stripes, machine):
    machine.measured, machine.actual = measured, 3
    found = search(stripes, generations=30, minutes=32)
    assert steps_of(found.model) == 400
    assert 3 <= len(found.trials) < 30
    assert found.seconds <= 32 * 60
    assert found.stopped_by_clock == (measured == 1)


def test_a_winner_that_cannot_have_all_its_steps_gets_most_of_the_budget(stripes, machine):
    found = search(stripes, PIPELINE.with_settings({"features.steps": 10**7}), generations=50, minutes=10)
    assert 0.6 * 600 <= steps_of(found.model) < found.seconds <= 600


def test_with_no_time_left_the_model_is_the_best_trial_also_after_a_kill(
    demo, machine, tmp_path, monkeypatch, caplog
):
    machine.actual = 100
    unbroken = search(demo, minutes=60)
    assert unbroken.stopped_by_clock and "Allow more minutes" in caplog.text
    assert machine.steps == sum(trial.steps for trial in unbroken.trials)
    assert (steps_of(unbroken.model), score_of(unbroken.model, demo)) == (40, unbroken.score)

    def killed(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(final, "save", killed)
        search(demo, minutes=60, workdir=tmp_path)
    machine.measured = machine.actual = 0.01
    resumed = search(demo, minutes=60, workdir=tmp_path)
    assert (resumed.trials, resumed.plan) == (unbroken.trials, unbroken.plan)
    assert_same_weights(sj.load(tmp_path), unbroken.model)


def test_a_network_in_front_of_the_searched_stage_keeps_its_steps_and_is_trained_once(stripes, machine):
    found = search(stripes, space={"head.hidden": sj.Choice(32, 64)}, minutes=9)
    assert (steps_of(found.model), machine.steps) == (400, 400)
    assert score_of(found.model, stripes) == found.score


@pytest.mark.parametrize("nested", [False, True])
def test_a_two_stage_search_with_no_time_left_gives_its_best_trial(nested, stripes, machine):
    machine.actual, effort = 100, sj.Effort(2, 2, 40)
    pipeline = sj.chain(restore=RESTORER, features=NETWORK, head=PIPELINE["head"])
    space = RATES | {"restore.learning_rate": sj.LogReal(1e-4, 1e-2)}
    options = {"restoration": effort, "classification": effort, "nested": nested, "baseline": True}
    found = sj.two_stage_search(KEY, pipeline, space, *stripes[:2], minutes=100, **options)
    best = max(trial.score for trial in found.trials if trial.complete and trial.level != "restoration")
    assert found.stopped_by_clock and score_of(found.model, stripes) == found.score >= best
    assert [steps_of(found.model), steps_of(found.baseline), steps_of(found.baseline, "restore")] == [40] * 3


def test_a_searched_srcnn_with_no_time_left_is_its_best_trial(stripes, machine, monkeypatch):
    monkeypatch.setattr(
        "scenejax.recipes.restorers._SPACE", {"restore.learning_rate": sj.LogReal(1e-3, 1e-2)}
    )
    machine.actual = 1000
    _, info = SearchedSRCNN(replace(RESTORER, steps=200), 2, 2, 40, minutes=60).fit(KEY, stripes[0])
    assert (info["winner"]["steps"], machine.steps) == (40, 60)


@pytest.mark.parametrize(("rate", "cause"), [(1e30, "diverged"), (1e-30, "scored below")])
def test_a_final_training_that_goes_wrong_gives_way_to_the_trial(rate, cause, demo, monkeypatch, caplog):
    def spoiled(key, pipeline, data):
        return sj.fit(key, pipeline.with_settings({"restore.learning_rate": rate}), data)

    monkeypatch.setattr(final, "fit", spoiled)
    space = {"restore.learning_rate": sj.LogReal(1e-3, 1e-2)}
    found = search(demo, sj.chain(restore=replace(RESTORER, steps=60, residual=False)), space, generations=1)
    assert (steps_of(found.model, "restore"), score_of(found.model, demo)) == (40, found.score)
    assert cause in caplog.text
