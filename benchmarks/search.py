"""The level-2 search on 15-Scene at 64×64, beside pyswarms and Optuna driving our DCNN-ELM in PyTorch.

All sides have the level-2 space of `configs/15scene.py`, and first try the same network. Beside pyswarms
our rule is the paper's, and beside Optuna the screened one.
"""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import torch

import scenejax as sj
from benchmarks.inputs import scenes
from benchmarks.measure import Row, Timed, cold_and_warm, installed, timed
from benchmarks.peers.dcnn_elm import Training
from benchmarks.peers.networks import NAME, as_tensors
from benchmarks.peers.tpe import suggested
from scenejax.recipes.mpso import MPSORecipe
from scenejax.tuning.candidates import Family
from scenejax.tuning.level import Level
from scenejax.tuning.session import open_session

RECIPE = MPSORecipe()
SPACE = sj.Space({path: each for path, each in RECIPE.ranges.space().items() if path.startswith("features")})
SEEDS = 3


class Size(NamedTuple):
    """In a race, complete trials have `race_steps`, and Optuna starts new ones for `patience` seconds."""

    side: int
    steps: int
    effort: sj.Effort
    race_steps: int
    patience: float


# As in the config, a trial gets a tenth of the winner's steps, and in the race 480.
FULL = Size(64, 1200, replace(RECIPE.classification, steps=120), 480, 60)
DEMO = Size(32, 200, sj.Effort(3, 2, 40), 60, 10)


class Contest:
    def __init__(self, demo: bool) -> None:
        self.size = DEMO if demo else FULL
        self.train, self.validation, self.test = scenes(demo, self.size.side)
        self.pipeline = sj.chain(features=replace(RECIPE.features, steps=self.size.steps), head=RECIPE.head)
        self.start = {path: self.pipeline.setting(path) for path in SPACE.names}

    def peer_training(self, settings: dict[str, Any], train: sj.Data, steps: int) -> Training:
        stage = self.pipeline.with_settings(settings).suited_to(train.shape)["features"]
        assert isinstance(stage, sj.DCNN)
        return Training(replace(stage, steps=steps), as_tensors(train), RECIPE.head.gamma)

    def whole_search(self) -> float:
        """The winner's test accuracy."""
        effort = vars(self.size.effort)
        found = sj.search(jax.random.key(0), self.pipeline, SPACE, self.train, self.validation, **effort)
        return sj.evaluate(found.model, self.test).accuracy

    def whole_search_by_pyswarms(self) -> float:
        from benchmarks.peers.swarms import pyswarms_minimize

        steps, effort, held = self.size.steps, self.size.effort, as_tensors(self.validation)
        scores: dict[str, tuple[float, float]] = {}

        def score(position: np.ndarray) -> tuple[float, float]:
            if (name := repr(settings := SPACE.decode(position))) not in scores:
                scores[name] = self.peer_training(settings, self.train, steps).advance_to(steps).score(held)
            return scores[name]

        np.random.seed(0)
        torch.manual_seed(0)
        starts = np.vstack([SPACE.encode(self.start), np.random.rand(effort.particles - 1, len(SPACE))])
        _, best = pyswarms_minimize(
            lambda positions: -np.array([score(at)[0] for at in positions]), starts, effort.generations, 0, 1
        )
        winner = self.peer_training(SPACE.decode(best), self.train.join(self.validation), steps)
        return winner.advance_to(steps).score(
            as_tensors(self.test), (score(best)[1],), RECIPE.features.views
        )[0]

    def race(self, seed: int, target: float) -> float:
        """The best validation accuracy, once it meets the target. Ours looks only after whole generations."""
        size, began = self.size, time.monotonic()
        effort = replace(size.effort, steps=size.race_steps, generations=7, rule="screened")
        with open_session(
            jax.random.key(seed), self.pipeline, self.train, self.validation, None, None
        ) as session:
            level = Level("race", session, Family(self.pipeline, SPACE, effort, self.train.shape))
            while True:
                level.run(1)
                if (
                    best := level.best.score or 0
                ) >= target - 1e-6 or time.monotonic() - began > 1.5 * size.patience:
                    return best

    def race_by_optuna(self, seed: int) -> Timed:
        """Its best validation accuracy, which is the target, and when it first had it."""
        import optuna

        size, held = self.size, as_tensors(self.validation)

        def objective(trial: Any) -> float:
            training = self.peer_training(suggested(trial, SPACE), self.train, size.race_steps)
            for steps in (size.race_steps // 3, size.race_steps):
                trial.report(accuracy := training.advance_to(steps).score(held)[0], steps)
                if steps < size.race_steps and trial.should_prune():
                    raise optuna.TrialPruned
            return accuracy

        torch.manual_seed(seed)
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(
            study_name=f"seed {seed}",
            direction="maximize",
            sampler=optuna.samplers.TPESampler(seed=seed),
            pruner=optuna.pruners.HyperbandPruner(size.race_steps // 3, size.race_steps),
        )
        study.enqueue_trial(self.start)
        study.optimize(objective, timeout=size.patience)
        taken = study.best_trial.datetime_complete - study.trials[0].datetime_start
        return Timed(taken.total_seconds(), study.best_value)


def run(demo: bool) -> Iterator[Row]:
    contest = Contest(demo)
    effort, size = contest.size.effort, contest.size
    if installed("pyswarms"):
        case = f"{effort.particles} particles × {effort.generations} generations, {size.steps} steps"
        runs, peer = cold_and_warm(contest.whole_search), timed(contest.whole_search_by_pyswarms)
        for cache, ours in runs.items():
            figures = ours.seconds, peer.seconds, "test accuracy", ours.result, peer.result
            yield Row(f"{case}, {cache}", f"pyswarms + {NAME}", *figures)
    if installed("optuna"):
        races = []
        for seed in range(SEEDS):
            peer = contest.race_by_optuna(seed)
            races.append({"peer": peer} | cold_and_warm(partial(contest.race, seed, peer.result)))
            print(f"Seed {seed}: {races[-1]}", file=sys.stderr)
        medians = {side: np.median([race[side] for race in races], 0).tolist() for side in races[0]}
        for cache in ("cold cache", "warm cache"):
            (own, reached), (theirs, target) = medians[cache], medians["peer"]
            case = f"To Optuna's best of {size.patience} s, median of {SEEDS} seeds, {cache}"
            yield Row(case, f"Optuna + {NAME}", own, theirs, "validation accuracy", reached, target)
