from types import SimpleNamespace

import jax
import pytest

import scenejax as sj
from scenejax.recipes import automatic, methods

KEY = jax.random.key(0)


@pytest.fixture
def chosen(demo, monkeypatch):
    """The backbones that `auto` picks, where each pilot gives the next of some scores."""
    monkeypatch.setattr(automatic, "find_weights", lambda name, local: None)

    def choose(scores, minutes=None, rate=1e11, train=None):
        left, train = iter(scores), demo[0].sample(400) if train is None else train
        monkeypatch.setattr(
            automatic, "fit", lambda *_: SimpleNamespace(info={"head": {"held_out_score": next(left)}})
        )
        features = automatic.pretrained(automatic.Request(KEY, train, 5000, minutes, rate, ()))["features"]
        return [(name, stage.size) for name, stage in features.parts]

    return choose


def test_a_slower_backbone_needs_a_measured_gain(chosen):
    assert chosen([0.9, 0.95]) == [("siglip2_base", 224)]
    assert chosen([0.9, 0.901]) == chosen([0.999]) == [("dinov2_small", 224)]
    assert chosen([0.9, 0.95, 0.95], minutes=1e4) == [("siglip2_base", 224)]


def test_a_large_set_gets_the_usual_backbone_without_a_pilot(chosen, demo):
    assert chosen([], train=demo[0]) == [("siglip2_base", 224)]


def test_few_labels_get_the_backbone_that_knows_names(chosen, stripes):
    assert chosen([], train=stripes[0]) == [("siglip2_base", 224)]


def test_only_a_budget_lets_the_machine_count(chosen, stripes):
    assert chosen([0.9, 0.95], rate=1e6) == [("siglip2_base", 224)]
    assert chosen([], minutes=1, rate=1e6) == [("dinov2_small", 112)]
    for method in (automatic.sparse, automatic.fusion, automatic.mpso):
        slow, quick = (
            method(automatic.Request(KEY, stripes[0], 10**5, None, rate, ())) for rate in (1e6, 1e15)
        )
        assert slow == quick


def test_a_run_that_goes_on_keeps_the_speed_that_it_measured(stripes, tmp_path, monkeypatch):
    rates = []

    def method(request):
        rates.append(request.rate)
        return sj.chain(sj.Shrink(8), sj.ELM(kernel="rbf"))

    monkeypatch.setitem(methods.METHODS, "auto", method)
    for rate in (1e9, 3e9):
        monkeypatch.setattr(methods, "machine_rate", lambda rate=rate: rate)
        sj.train(KEY, stripes[0], minutes=1, folder=tmp_path)
    assert rates == [1e9, 1e9]
