"""Scoring a generation: shared prefixes are fitted once, and networks train as populations, in rungs."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from jaxtyping import PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.runtime.batching import release_free_memory
from scenejax.runtime.population import Layout, on_accelerator, population_layout, run_calls, share
from scenejax.stages.base import Info, Stage
from scenejax.stages.compose import Chain, fit_part, pass_through, stage_key
from scenejax.stages.head import score_of
from scenejax.stages.solved import Problem, Solved, solve_population
from scenejax.stages.trained import Diverged, Trained, is_finite, train_population
from scenejax.training.loop import TrainState
from scenejax.tuning.candidates import Candidate, Family
from scenejax.tuning.costs import CostModel
from scenejax.tuning.effort import Rung, survivors
from scenejax.tuning.prefixes import Prefixes

Scored = tuple[float | None, Info]

_KERNEL_COPIES = 4


class Outcome(NamedTuple):
    """How a candidate did. Only complete trials are compared for the winner."""

    score: float | None  # None if it diverged
    steps: int
    complete: bool
    info: Info
    planned_seconds: float


@dataclass
class _Run:
    """One network in training, and the candidates that differ only behind it."""

    name: str
    network: Trained
    static: Trained
    shared: Chain
    data: Data
    candidates: list[Candidate] = field(default_factory=list)
    state: TrainState | None = None
    steps: int = 0


class Scorer:
    """Scores candidates on `data.validation`, or without it, by the head's own held-out score."""

    def __init__(self, key: PRNGKeyArray, data: Data, costs: CostModel) -> None:
        self._key, self.data, self._costs = key, data, costs
        self.prefixes = Prefixes(key, data)

    def score(
        self,
        family: Family,
        candidates: Sequence[Candidate],
        favoured: Sequence[Candidate] = (),
        on_progress: Callable[[float], object] = lambda seconds: None,
    ) -> dict[str, Outcome]:
        """The outcome for each candidate's key. The `favoured` are never halved away."""
        outcomes: dict[str, Outcome] = {}
        plain, runs = self._prepare(family, candidates, outcomes)

        particles = family.effort.particles
        layout = population_layout(particles, _KERNEL_COPIES * 4 * len(self.data) ** 2)

        def score_plain(call: list[Candidate]) -> dict[str, Outcome]:
            scored = {}
            for candidate, (score, info) in zip(
                call, self._fit_last_stages(call, plain, layout), strict=True
            ):
                scored[candidate.key] = Outcome(score, 0, True, info, self._costs.fitting(candidate.rest))
                on_progress(scored[candidate.key].planned_seconds)
            return scored

        def best_score(run: _Run) -> float:
            return max(-math.inf if (s := outcomes[c.key].score) is None else s for c in run.candidates)

        for scored in run_calls(score_plain, layout.calls(list(plain))):
            outcomes |= scored
        for rung in family.effort.ladder():
            self._climb(runs, rung, particles, outcomes, on_progress)
            release_free_memory()
            ranked = sorted(
                (run for run in runs if best_score(run) > -math.inf), key=best_score, reverse=True
            )
            kept = survivors(len(ranked))
            runs = ranked[:kept] + [
                run for run in ranked[kept:] if any(c in favoured for c in run.candidates)
            ]
        return outcomes

    def _prepare(
        self, family: Family, candidates: Sequence[Candidate], outcomes: dict[str, Outcome]
    ) -> tuple[dict[Candidate, Data], list[_Run]]:
        """The inputs of candidates that have no network, and a run for each distinct network."""
        inputs: dict[Chain, Data | None] = {}
        plain: dict[Candidate, Data] = {}
        runs: dict[tuple[Chain, Trained], _Run] = {}
        for candidate in candidates:
            name, network, shared = candidate.name, candidate.network, candidate.shared
            if shared not in inputs:
                try:
                    inputs[shared] = self.prefixes.data_after(shared)
                except Diverged:
                    inputs[shared] = None
            if (data := inputs[shared]) is None:
                outcomes[candidate.key] = Outcome(None, 0, True, {}, 0)
            elif network is None:
                plain[candidate] = data
            else:
                # Padding saves an accelerator compilations, and would only cost a CPU arithmetic.
                static = network.suited_to(data.shape).static(
                    family.largest(name) if on_accelerator() else None
                )
                run = _Run(name, network.suited_to(data.shape), static, shared, data)
                runs.setdefault((shared, network), run).candidates.append(candidate)
        return plain, list(runs.values())

    def _climb(
        self,
        runs: list[_Run],
        rung: Rung,
        particles: int,
        outcomes: dict[str, Outcome],
        on_progress: Callable[[float], object],
    ) -> None:
        """Trains each group of same-shaped networks on to the rung's end, and scores them."""
        groups: dict[tuple[Any, ...], list[_Run]] = defaultdict(list)
        for run in runs:
            groups[run.shared, run.static, run.network.steps].append(run)
        layouts = {
            run.static: population_layout(particles, run.static.step_bytes(run.data.shape)) for run in runs
        }
        calls = [call for group in groups.values() for call in layouts[group[0].static].calls(group)]
        # Starting with the longest leaves the least time in which a core waits.
        calls.sort(key=lambda call: call[0].static.step_cost(self.data.shape), reverse=True)

        def train_and_score(call: list[_Run]) -> tuple[list[TrainState], dict[str, Outcome]]:
            first, before, layout = call[0], call[0].steps, layouts[call[0].static]
            steps = rung.steps(first.network.steps)
            states = [
                run.state or run.network.init(stage_key(self._key, run.name), run.data, run.static)
                for run in call
            ]
            examples = share(first.static.examples(replace(first.data, validation=None)), layout)
            states = train_population(first.static, states, examples, steps - before, layout)
            scored = {}
            for run, state in zip(call, states, strict=True):
                for candidate, (score, info) in self._score_run(run, state.variables, rung).items():
                    seconds = self._costs.rung(candidate, rung, before)
                    spent = outcomes[candidate.key].planned_seconds if candidate.key in outcomes else 0
                    scored[candidate.key] = Outcome(score, steps, rung.is_last, info, spent + seconds)
                    on_progress(seconds)
            return states, scored

        for call, (states, scored) in zip(calls, run_calls(train_and_score, calls), strict=True):
            outcomes |= scored
            for run, state in zip(call, states, strict=True):
                run.state, run.steps = state, rung.steps(run.network.steps)
                if rung.is_last and run.static == run.network.static():  # Padded weights suit no other stage.
                    info = {"steps": int(state.step), "training_score": float(state.score)}
                    self.prefixes.keep(run.candidates[0].front, state.variables, info)

    def _score_run(self, run: _Run, variables: PyTree, rung: Rung) -> dict[Candidate, Scored]:
        if not is_finite(variables):
            return dict.fromkeys(run.candidates, (None, {}))
        assert run.data.validation is not None
        if not run.candidates[0].rest.parts:
            return {run.candidates[0]: (_finite(score_of(run.static, variables, run.data.validation)), {})}
        # A few images of each class are needed however many classes there are.
        count = min(max(rung.images, 10 * len(run.data.classes)), len(run.data))
        data = pass_through(run.static, variables, run.data.sample(int(count)))
        return {c: _fit_and_score(c.rest, partial(fit_part, c.rest, self._key), data) for c in run.candidates}

    def _fit_last_stages(
        self, call: list[Candidate], inputs: dict[Candidate, Data], layout: Layout
    ) -> list[Scored]:
        """Fits and scores candidates that have no network, solving those that can be as one population."""
        names, stages = zip(*(candidate.rest.parts[0] for candidate in call), strict=True)
        key = stage_key(self._key, names[0])
        problems: list[Problem | None] = [None] * len(call)
        data = [
            inputs[c].cached() if isinstance(s, Solved) else inputs[c]
            for c, s in zip(call, stages, strict=True)
        ]
        for index, stage in enumerate(stages):
            with suppress(Diverged):  # Concluding meets it again.
                problems[index] = stage.pose(key, data[index]) if isinstance(stage, Solved) else None
        solutions = solve_population(stages, problems, layout)

        def scored(index: int) -> Scored:
            stage = stages[index]
            fit = (
                partial(stage.conclude, solved=solutions[index])
                if isinstance(stage, Solved)
                else partial(fit_part, stage)
            )
            score, info = _fit_and_score(stage, partial(fit, key), data[index])
            return score, {names[0]: info} if info else {}

        return [scored(index) for index in range(len(call))]


def _fit_and_score(stage: Stage, fit: Callable[[Data], tuple[PyTree, Info]], data: Data) -> Scored:
    try:
        state, info = fit(data)
    except Diverged:
        return None, {}
    if data.validation is None:
        return _finite(info.get("held_out_score", math.nan)), info
    return _finite(score_of(stage, state, data.validation)), info


def _finite(score: float) -> float | None:
    return score if math.isfinite(score) else None
