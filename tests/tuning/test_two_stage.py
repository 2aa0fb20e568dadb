from contextlib import suppress

import jax
import numpy as np
import pytest

import scenejax as sj
from scenejax.tuning.halving import Scorer

KEY = jax.random.key(0)
SMALL = sj.Effort(particles=3, generations=2, steps=40)
PIPELINE = sj.chain(
    restore=sj.SRCNN(size1=3, size3=3, count1=4, count2=4, steps=40),
    features=sj.DCNN(depth=2, width=8, steps=40),
    head=sj.ELM(hidden=64),
)
SPACE = {"restore.learning_rate": sj.LogReal(1e-4, 3e-2), "features.learning_rate": sj.LogReal(1e-3, 1e-1)}


@sj.register("test_blend")
class Blend(sj.Stage):
    """A mock restorer that blends the image away, and whose score is its own `merit`."""

    makes_images = True
    merit: float = 0.0
    keep: float = 1.0

    def apply(self, state, x):
        return self.keep * x + (1 - self.keep) * 0.5

    def score(self, state, data):
        return self.merit


def search(data, pipeline=PIPELINE, space=SPACE, **options):
    efforts = {"restoration": SMALL, "classification": SMALL}
    return sj.two_stage_search(KEY, pipeline, space, *data[:2], **(efforts | options))


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="accelerators do not repeat bit for bit")
@pytest.mark.parametrize("nested", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_resumed_equals_unbroken_wherever_it_was_stopped(nested, stripes, tmp_path, monkeypatch):
    data = [sj.data.degrade(part, 4) for part in stripes]
    # A nested search has a whole swarm for each restorer, and it is stopped at every step of each.
    efforts = {"restoration": sj.Effort(2, 1, 20), "classification": sj.Effort(2, 2, 20)} if nested else {}
    unbroken = search(data, nested=nested, **efforts)
    score, allowance = Scorer.score, []

    def score_once(*arguments):
        if not allowance:
            raise KeyboardInterrupt
        allowance.clear()
        return score(*arguments)

    monkeypatch.setattr(Scorer, "score", score_once)
    resumed, starts = None, 0
    while resumed is None:
        allowance[:], starts = [True], starts + 1
        with suppress(KeyboardInterrupt):
            resumed = search(data, nested=nested, workdir=tmp_path, **efforts)
    assert starts >= 5
    assert resumed.trials == unbroken.trials
    jax.tree.map(np.testing.assert_array_equal, resumed.model.state, unbroken.model.state)


def test_levels_alternate_and_bests_are_scored_again_after_the_restorer_changes(stripes, tmp_path):
    pipeline = PIPELINE.with_settings({"restore": Blend()})
    space = {"restore.merit": sj.Real(0, 1), "features.learning_rate": SPACE["features.learning_rate"]}
    found = search(stripes, pipeline, space, workdir=tmp_path)
    journal = (tmp_path / "journal.json").read_text()
    order = [
        journal.index(f"{level}, generation {n}")
        for n in (1, 2)
        for level in ("restoration", "classification")
    ]
    assert order == sorted(order)
    restoring, classifying = (
        [t for t in found.trials if t.level == n] for n in ("restoration", "classification")
    )
    assert restoring[0].settings == {"restore.merit": 0}
    assert restoring[-1].best_so_far > restoring[2].best_so_far
    # The champion, three personal bests and three new particles.
    assert [trial.generation for trial in classifying] == [1] * 3 + [2] * 7


def test_the_best_trial_wins_though_a_later_restorer_has_the_better_score(stripes):
    class Fading(Blend):
        def apply(self, state, x):
            return x * (self.merit < 0.95)

    pipeline = PIPELINE.with_settings({"restore": Fading()})
    found = search(stripes, pipeline, {"restore.merit": sj.Real(0, 1), "head.hidden": sj.Choice(32, 64)})
    classifying = [trial for trial in found.trials if trial.level == "classification" and trial.complete]
    assert classifying[-1].score < 0.5 < found.restoration.accuracy == max(t.score for t in classifying)
    assert found.settings["restore.merit"] < 0.95


def test_a_harmful_restorer_is_left_out_and_the_baseline_keeps_it(stripes):
    pipeline = PIPELINE.with_settings({"restore": Blend(keep=0.0)})
    space = {"restore.merit": sj.Real(0, 1), "head.hidden": sj.Choice(32, 64)}
    found = search(stripes, pipeline, space, baseline=True)
    assert found.restoration.accuracy < 0.5 < found.restoration.accuracy_without
    assert found.model.pipeline["restore"] == sj.Identity()
    assert found.baseline.pipeline["restore"] == pipeline["restore"]
    assert found.baseline.info["features"]["steps"] == found.model.info["features"]["steps"]


def test_nesting_scores_restorers_by_accuracy(stripes):
    pipeline = PIPELINE.with_settings({"restore": Blend(merit=99, keep=0.0)})
    space = {
        "restore": sj.Choice(Blend(merit=99, keep=0.0), Blend(keep=1.0)),
        "head.hidden": sj.Choice(32, 64),
    }
    assert search(stripes, pipeline, space, nested=True).settings["restore"].keep == 1
    assert search(stripes, pipeline, space).settings["restore"].keep == 0
