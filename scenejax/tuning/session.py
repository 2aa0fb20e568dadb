"""What the swarms of one search share: the data, the journal, the scores so far, and the clock."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.data.splits import hold_out, require_classes
from scenejax.errors import InputError
from scenejax.model.fitted import Model, as_validation, fit
from scenejax.model.storage import load, save
from scenejax.runtime.batching import release_free_memory
from scenejax.runtime.cache import fingerprint
from scenejax.runtime.hosts import from_each, from_first, place_in_team
from scenejax.runtime.run_folder import claim
from scenejax.runtime.threads import in_parallel
from scenejax.stages.compose import Chain
from scenejax.stages.registry import to_json
from scenejax.tuning.candidates import Candidate, Family
from scenejax.tuning.costs import CostModel
from scenejax.tuning.halving import Outcome, Scorer
from scenejax.tuning.journal import Journal
from scenejax.tuning.plan import affordable_share, with_share_of_steps

# Shares of a time budget: what the plan fills, when the clock stops the swarms, and when all must be trained.
_PLANNED = 0.9
_LAST_GENERATION = 0.6
_TRAINED = 0.93
_TOO_FEW_STEPS = 0.1
_MOST_VALIDATION_IMAGES = 5000
_MOST_LEFT_OUT_IMAGES = 2000


class Session:
    """One search in progress. Make it with `open_session`."""

    def __init__(self, key: PRNGKeyArray, data: Data, journal: Journal, minutes: float | None) -> None:
        self.swarm_key, self._fit_key = jax.random.split(key)
        self.journal = journal
        self.budget = None if minutes is None else 60 * minutes
        if data.validation is None:
            scoring_data, held = data.sample(max(_MOST_LEFT_OUT_IMAGES, 10 * len(data.classes))), 0
        else:
            validation = data.validation.sample(_MOST_VALIDATION_IMAGES)
            scoring_data, held = replace(data, validation=validation), len(validation)
        self.costs = CostModel(data.shape, len(data), held)
        self.outcomes: dict[str, Outcome] = {}
        self.stopped_by_clock = False
        self.seconds = 0.0
        self._data = data
        self._scorer: Scorer | None = Scorer(self._fit_key, scoring_data, self.costs)
        self._prefixes: set[Chain] = set()
        self._planned_seconds = 0.0

    def score(
        self,
        entry: str,
        family: Family,
        candidates: Sequence[Candidate],
        favoured: Sequence[Candidate] = (),
        on_progress: Callable[[float], object] = lambda seconds: None,
    ) -> list[Outcome]:
        """Scores those candidates that have no outcome yet, and journals them under `entry`."""

        def is_fresh(candidate: Candidate) -> bool:
            known = self.outcomes.get(candidate.key)
            return known is None or (candidate in favoured and not known.complete and known.score is not None)

        def compute() -> list[dict[str, Any]]:
            assert self._scorer is not None
            outcomes = self._scorer.score(family, fresh, favoured, on_progress)
            return [outcomes[candidate.key]._asdict() for candidate in fresh]

        fresh = [candidate for candidate in dict.fromkeys(candidates) if is_fresh(candidate)]
        for candidate, row in zip(fresh, self.journal.once(entry, compute), strict=True):
            self.outcomes[candidate.key] = outcome = Outcome(**row)
            self._planned_seconds += outcome.planned_seconds
            if candidate.prefix not in self._prefixes:
                self._prefixes.add(candidate.prefix)
                self._planned_seconds += self.costs.fitting(candidate.prefix)
        return [self.outcomes[candidate.key] for candidate in candidates]

    def score_fully(self, entry: str, family: Family, settings: dict[str, Any]) -> Outcome:
        """The outcome of a complete trial of these settings."""
        candidate = family.candidate(settings)
        return self.score(entry, family, [candidate], [candidate])[0]

    def is_late(self, entry: str, family: Family) -> bool:
        """Whether another generation would eat into the winner's training. Once true, it stays true."""
        if (budget := self.budget) is not None and not self.stopped_by_clock:
            ends = self.journal.seconds + self.costs.generation(family) * self._slowdown()
            self.stopped_by_clock = self.journal.decide(
                f"too late for {entry}", lambda: ends > _LAST_GENERATION * budget
            )
        return self.stopped_by_clock

    def train_finally(self, pipelines: Mapping[str, Chain]) -> dict[str, Model]:
        """Fits pipelines on training plus validation images, with the steps that the budget has left.

        Each model is kept in the run folder under its name.
        """
        self._scorer = None  # Frees the images that trials shared.
        release_free_memory()
        planned, allowed = self.journal.decide(
            "final share of steps", lambda: self._shares(list(pipelines.values()))
        )
        self.stopped_by_clock |= allowed < planned
        if min(planned, allowed) < _TOO_FEW_STEPS:
            logging.getLogger(__name__).warning(
                "The time budget leaves the winner %.0f%% of its training steps. Allow more minutes.",
                100 * min(planned, allowed),
            )
        data = self._data.with_validation_joined()
        finals = {name: with_share_of_steps(each, min(planned, allowed)) for name, each in pipelines.items()}

        def train(name: str) -> Model:
            folder = self.journal.folder and self.journal.folder / name
            if folder and folder.exists():
                return load(folder)
            model = fit(self._fit_key, finals[name], data)
            if folder:
                save(model, folder)
            return model

        models = dict(zip(finals, from_first(lambda: in_parallel(train, finals)), strict=True))
        self.seconds = self.journal.decide("seconds", lambda: self.journal.seconds)
        return models

    def _shares(self, pipelines: list[Chain]) -> tuple[float, float]:
        """The share of their steps that the plan gives the final fits, and that which the clock allows."""
        if self.budget is None:
            return 1, 1
        by_plan = _PLANNED * self.budget - self._planned_seconds
        by_clock = (_TRAINED * self.budget - self.journal.seconds) / self._slowdown()
        return affordable_share(pipelines, self.costs, by_plan), affordable_share(
            pipelines, self.costs, by_clock
        )

    def _slowdown(self) -> float:
        """How much slower than planned the search has been."""
        return self.journal.seconds / self._planned_seconds if self._planned_seconds else 1


def require_budget(minutes: float | None) -> None:
    if minutes is not None and not 0 < minutes < np.inf:
        raise InputError(f"The time budget is {minutes} minutes; it must be above 0.")


def split_for_search(data: Data) -> tuple[Data, Data]:
    """Training and validation images, from data that came without the latter."""
    parts = hold_out(data)
    if parts.validation is None:
        raise InputError("Too few images to search: each class needs at least 2 different ones.")
    return replace(parts, validation=None), parts.validation


@contextmanager
def open_session(
    key: PRNGKeyArray,
    pipeline: Chain,
    train: Data,
    validation: Data | None,
    minutes: float | None,
    workdir: str | os.PathLike | None,
    **settings: Any,
) -> Iterator[Session]:
    """Starts a search, or goes on with the one in `workdir`, which must have had the same `settings`."""
    require_classes(train, least=2 if pipeline.uses_labels else 1)
    require_budget(minutes)
    data = replace(train, validation=None if validation is None else as_validation(validation, train))
    if place_in_team()[1] > 1:
        own = fingerprint(
            [jax.random.key_data(key).tolist(), data.with_validation_joined().digest, repr(pipeline)]
        )
        if len(set(from_each(lambda: own))) > 1:
            raise InputError(
                "The hosts differ in their key, images or pipeline. Give each one all the images."
            )
    with ExitStack() as stack:
        folder = None
        if workdir is not None:
            identity = {
                "key": jax.random.key_data(key).tolist(),
                "training images": train.digest,
                "validation images": None if validation is None else validation.digest,
                "stages": pipeline.names,
                "pipeline": {name: to_json(stage) for name, stage in pipeline.parts},
                "minutes": minutes,
                **{name: repr(value) for name, value in settings.items()},
            }
            folder = stack.enter_context(claim(workdir, "search.json", identity))
        yield Session(key, data, Journal(folder), minutes)
