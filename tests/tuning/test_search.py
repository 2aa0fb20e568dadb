import json
from collections import Counter
from dataclasses import replace

import jax
import numpy as np
import pytest

import scenejax as sj
from scenejax.runtime.population import Layout
from scenejax.tuning import halving

KEY = jax.random.key(0)
NETWORK = sj.chain(features=sj.DCNN(depth=2, width=8, steps=60), head=sj.ELM(hidden=64))
RATES = {"features.learning_rate": sj.LogReal(1e-5, 1e-1)}
FITS = Counter()


@sj.register("test_profile")
class Profile(sj.Stage):
    """Roughness down and across, which tells the stripes apart only if `useful`."""

    useful: str = "no"

    def fit(self, key, data):
        FITS[self.useful] += 1
        return {}, {}

    def apply(self, state, x):
        both = jax.numpy.stack([abs(jax.numpy.diff(x, axis=axis)).mean((1, 2, 3)) for axis in (1, 2)], 1)
        return both * {"no": 0, "yes": 1, "nan": np.nan}[self.useful]


def test_finds_the_useful_setting_fits_each_prefix_once_and_never_picks_nan(stripes):
    FITS.clear()
    pipeline = sj.chain(features=Profile("nan"), head=sj.ELM(hidden=8))
    space = {"features.useful": sj.Choice("nan", "no", "yes"), "head.hidden": sj.Choice(8, 16)}
    found = sj.search(KEY, pipeline, space, *stripes[:2], particles=8, generations=3)
    assert found.settings["features.useful"] == "yes"
    assert found.trials[0].score is None
    assert FITS == {"nan": 1, "no": 1, "yes": 2}  # The winner is fitted again, on more images.
    assert sj.evaluate(found.model, stripes[2]).accuracy > 0.9


def test_no_particle_is_scored_twice_and_too_deep_ones_are_repaired(stripes, monkeypatch):
    started, init = [], sj.DCNN.init
    monkeypatch.setattr(sj.DCNN, "init", lambda stage, *a: started.append(stage) or init(stage, *a))
    found = sj.search(KEY, NETWORK, {"features.depth": sj.Int(2, 9)}, *stripes[:2], steps=20, rungs=1)
    assert len(found.trials) == 18
    assert sorted(stage.depth for stage in started[:-1]) == [2, 3]
    assert {trial.settings["features.depth"] for trial in found.trials} == {2, 3}


def test_halving_trains_on_only_the_best_third(demo):
    # At such low rates, a higher one is always better.
    pipeline = sj.chain(restore=sj.SRCNN(size1=3, size3=3, count1=4, count2=4, residual=False))
    space = {"restore.learning_rate": sj.LogReal(1e-4, 3e-3)}
    found = sj.search(KEY, pipeline, space, *demo[:2], particles=9, generations=1, steps=60, rungs=2)
    assert Counter((trial.steps, trial.complete) for trial in found.trials) == {(20, False): 6, (60, True): 3}
    assert found.score == max(trial.score for trial in found.trials if trial.complete)
    by_rate = sorted(found.trials, key=lambda trial: trial.settings["restore.learning_rate"])
    assert [trial.complete for trial in by_rate] == [False] * 6 + [True] * 3


def test_the_winner_is_trained_on_training_plus_validation_images(stripes):
    pipeline = NETWORK.with_settings({"head.kernel": "rbf"})
    found = sj.search(KEY, pipeline, {"head.gamma": sj.LogReal(0.1, 2)}, *stripes[:2], generations=1)
    assert len(found.model.state["head"]["support"]) == len(stripes[0]) + len(stripes[1])
    assert found.model.info["features"]["steps"] == 60


def test_a_restorer_alone_is_scored_by_psnr(stripes):
    pipeline = sj.chain(restore=sj.SRCNN(size1=3, size3=3, count1=4, count2=4, steps=20))
    found = sj.search(
        KEY, pipeline, {"restore.learning_rate": sj.LogReal(1e-3, 1e-2)}, *stripes[:2], generations=1
    )
    assert 15 < found.score < 40


@pytest.mark.slow
def test_the_accelerators_padded_and_vmapped_path_scores_as_the_plain_one(demo, monkeypatch):
    pipeline = NETWORK.with_settings({"head.kernel": "rbf"})
    space = {"features.width": sj.Int(4, 8, 4), "features.kernel": sj.Int(3, 5, 2)}

    def scores():
        found = sj.search(KEY, pipeline, space, *demo[:2], particles=4, generations=1, steps=3, rungs=1)
        return [trial.score for trial in found.trials]

    plain = scores()
    monkeypatch.setattr(halving, "on_accelerator", lambda: True)
    monkeypatch.setattr(halving, "population_layout", lambda *_: Layout(tuple(jax.devices()[:1]), 2))
    assert scores() == pytest.approx(plain, abs=0.01)


@pytest.mark.slow
def test_one_device_equals_several(stripes_folder, python):
    code = f"""
import json, jax, scenejax as sj
sj.enable_compilation_cache()
train, validation, _ = sj.data.split(sj.data.load({str(stripes_folder)!r}))
pipeline = sj.chain(restore=sj.SRCNN(size1=3, size3=3, count1=4, count2=4, steps=40))
space = {{"restore.learning_rate": sj.LogReal(1e-4, 1e-2)}}
found = sj.search(jax.random.key(0), pipeline, space, train, validation, particles=9, generations=2, steps=40)
print(json.dumps([jax.device_count(), [trial.score for trial in found.trials]]))
"""
    one, eight = (
        json.loads(python("-c", code, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES=n).stdout) for n in "18"
    )
    assert (one[0], eight[0]) == (1, 8)
    assert len(set(one[1])) > 5
    assert eight[1] == pytest.approx(one[1], abs=1e-3)


def test_a_finished_search_trains_nothing_and_changed_data_is_refused(stripes, tmp_path, monkeypatch):
    def run(train):
        return sj.search(KEY, NETWORK, RATES, train, stripes[1], particles=2, generations=2, workdir=tmp_path)

    first = run(stripes[0])
    monkeypatch.setattr(sj.DCNN, "init", None)
    assert run(stripes[0]).trials == first.trials
    for changed in (replace(stripes[0], labels=stripes[0].labels[::-1]), sj.data.degrade(stripes[0], 2)):
        with pytest.raises(sj.InputError, match="training images or their labels changed"):
            run(changed)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"features.dpth": sj.Int(2, 3)}, "Did you mean 'depth'"),
        ({"features.kernel": sj.Int(3, 7)}, "odd"),
        ({"features.depth": sj.Real(2, 3)}, "whole number"),
    ],
)
def test_a_bad_space_is_refused_before_any_training(space, message, stripes, monkeypatch):
    monkeypatch.setattr(sj.DCNN, "init", None)
    with pytest.raises(sj.InputError, match=message):
        sj.search(KEY, NETWORK, space, *stripes[:2])


def test_without_validation_images_a_network_is_scored_on_held_out_ones(stripes, monkeypatch):
    sizes, examples = [], sj.DCNN.examples
    monkeypatch.setattr(
        sj.DCNN, "examples", lambda stage, data: sizes.append(len(data)) or examples(stage, data)
    )
    sj.search(KEY, NETWORK, RATES, stripes[0], particles=1, generations=1, rungs=1)
    assert sizes == [round(0.8 * len(stripes[0])), len(stripes[0])]
