"""Going on from stored searches. Running this file with scenejax 0.2.0 wrote the folders in `format1/`."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import scenejax as sj
from scenejax.tuning.halving import Scorer
from scenejax.tuning.journal import Journal

KEY = jax.random.key(0)
STORED = Path(__file__).parent / "format1"


@sj.register("stored_restorer")
class Restorer(sj.Stage):
    """A mock whose own score rises with `strength`, while it harms the classifier behind it."""

    makes_images = True
    strength: float = 0.0

    def apply(self, state, x):
        return x * (1 - self.strength / 2)

    def score(self, state, data):
        return self.strength


@sj.register("stored_head")
class Head(sj.Stage):
    """A mock that scores best on bright images, at `dial` 0.7."""

    dial: float = 0.0

    def apply(self, state, x):
        return jnp.zeros((len(x), 2))

    def score(self, state, data):
        return round(float(data.array().mean()), 2) * (1 - abs(self.dial - 0.7))


def images():
    pixels = np.random.default_rng(0).integers(0, 256, (12, 16, 16), np.uint8)
    return sj.data.from_arrays(pixels[:8], "abababab"), sj.data.from_arrays(pixels[8:], "abab")


def single(workdir, rule="mpso"):
    space = {"head.dial": sj.Real(0, 1)}
    return sj.search(KEY, sj.chain(head=Head()), space, *images(), particles=3, rule=rule, workdir=workdir)


def halved(workdir):
    pipeline = sj.chain(restore=sj.SRCNN(size1=3, size3=3, count1=4, count2=4, steps=80))
    space = {"restore.learning_rate": sj.LogReal(1e-4, 1e-2)}
    return sj.search(KEY, pipeline, space, *images(), particles=3, steps=40, minutes=60, workdir=workdir)


def two_stage(workdir, nested=False):
    pipeline, effort = sj.chain(restore=Restorer(), head=Head(0.6)), sj.Effort(3, 2)
    space = {"restore.strength": sj.Real(0, 1), "head.dial": sj.Real(0, 1)}
    options = {"restoration": effort, "classification": effort, "nested": nested, "baseline": True}
    return sj.two_stage_search(KEY, pipeline, space, *images(), workdir=workdir, **options)


# Each search, and the generations that it had scored when it was stopped.
SEARCHES = {
    "screened": (lambda workdir: single(workdir, "screened"), 2),
    "halved": (halved, 2),
    "alternating": (two_stage, 3),
    "nested": (lambda workdir: two_stage(workdir, nested=True), 3),
    "finished": (two_stage, 99),
}


def run_counting(search, workdir, most=99):
    """The result, or None if it was stopped before one generation too many, and the pipelines it scored."""
    calls, score = [], Scorer.score

    def counted(scorer, family, candidates, *rest):
        if len(calls) == most:
            raise KeyboardInterrupt
        calls.append(candidates)
        return score(scorer, family, candidates, *rest)

    found = None
    with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(Scorer, "score", counted)
        found = search(workdir)
    return found, calls


def table(found):
    return [[trial.level, trial.settings, trial.score, trial.steps] for trial in found.trials]


def stored(name, tmp_path):
    shutil.copytree(STORED / name, tmp_path, dirs_exist_ok=True)
    return json.loads((tmp_path / "unbroken.json").read_bytes())


@pytest.mark.parametrize("name", ["screened", "halved", "alternating", "nested"])
def test_a_half_finished_search_of_format_1_keeps_its_trials_through_another_kill(name, tmp_path):
    (search, finished), unbroken = SEARCHES[name], stored(name, tmp_path)
    old = [
        outcome["score"]
        for entry, outcomes in Journal(tmp_path).entries.items()
        if ", generation" in entry and "late" not in entry
        for outcome in outcomes
    ]
    assert run_counting(search, tmp_path, most=0)[0] is None
    assert [row["score"] for row in Journal(tmp_path).trials] == old
    found, calls = run_counting(search, tmp_path)
    assert len(calls) >= 1 and finished + len(calls) == pytest.approx(unbroken["calls"], abs=1)
    for ours, theirs in zip(table(found), unbroken["trials"], strict=True):
        assert ours == [*theirs[:2], pytest.approx(theirs[2], abs=0.01), theirs[3]]


def test_a_finished_search_of_format_1_gives_back_what_it_found(tmp_path, monkeypatch):
    unbroken = stored("finished", tmp_path)
    monkeypatch.setattr(sj.Stage, "fit", None)
    for _ in range(2):
        found, _ = run_counting(two_stage, tmp_path, most=0)
        assert (table(found), found.settings) == (unbroken["trials"], unbroken["settings"])
        assert found.model.pipeline == sj.load(STORED / "finished").pipeline
        assert found.seconds == unbroken["seconds"]


def test_a_search_of_format_1_that_was_killed_in_its_final_training_lets_any_trial_win(tmp_path):
    unbroken = stored("finished", tmp_path)
    shutil.rmtree(tmp_path / "model")
    found = two_stage(tmp_path)
    best = max((trial for trial in found.trials if trial.level == "classification"), key=lambda t: t.score)
    assert best.generation == 1
    assert found.restoration.accuracy == best.score
    assert found.settings["restore.strength"] < unbroken["settings"]["restore.strength"]


def test_another_rule_goes_on_from_the_table(tmp_path, monkeypatch):
    told = []

    class Later(sj.RandomSearch):
        def init(self, key, dimensions, starts):
            return super().init(jax.random.key(7), dimensions)

        def tell(self, state, losses):
            told.extend(zip(state.positions[:, 0].tolist(), -losses, strict=True))
            return super().tell(state, losses)

    before = single(None).trials
    run_counting(single, tmp_path, most=2)
    monkeypatch.setitem(sj.swarm.rules.RULES, "mpso", Later)
    found, calls = run_counting(single, tmp_path)
    assert (found.trials[:6], len(calls)) == (before[:6], 1)
    np.testing.assert_allclose(told[:6], [(t.settings["head.dial"], t.score) for t in before[:6]], atol=1e-3)
    assert found.score >= before[5].best_so_far


def test_trials_are_found_in_any_order_and_after_their_stage_has_gained_a_setting(tmp_path):
    first = halved(tmp_path)
    journal = json.loads((tmp_path / "journal.json").read_bytes())
    journal["trials"].reverse()
    for row in journal["trials"]:
        del row["pipeline"]["settings"]["parts"][0][1]["settings"]["damping"]
    (tmp_path / "journal.json").write_text(json.dumps(journal))
    assert run_counting(halved, tmp_path, most=0)[0].trials == first.trials


def test_a_study_keeps_the_named_results_of_format_1_and_refuses_a_later_format(tmp_path):
    (tmp_path / "journal.json").write_text('{"format": 1, "seconds": 500, "entries": {"split 0": [0.5]}}')
    assert Journal(tmp_path).once("split 1", lambda: (0.7,)) == [0.7]
    journal = Journal(tmp_path)
    assert (journal.once("split 0", None), journal.decide("split 1", None)) == ([0.5], [0.7])
    assert journal.seconds >= 500
    (tmp_path / "journal.json").write_text('{"format": 3}')
    with pytest.raises(sj.InputError, match="Upgrade"):
        Journal(tmp_path)


if __name__ == "__main__":
    for name, (search, finished) in SEARCHES.items():
        stopped, _ = run_counting(search, STORED / name, finished)
        found, calls = run_counting(search, None)
        facts = {"trials": table(found), "settings": found.settings, "calls": len(calls)}
        seconds = stopped and stopped.seconds
        (STORED / name / "unbroken.json").write_text(json.dumps(facts | {"seconds": seconds}) + "\n")
        (STORED / name / ".lock").unlink(missing_ok=True)
