"""What the swarms of one search share: the data, the journal, the scores so far, and the clock."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import jax
from jaxtyping import PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.data.splits import hold_out, require_classes
from scenejax.errors import InputError
from scenejax.methods import register_all
from scenejax.model.fitted import as_validation
from scenejax.runtime.cache import fingerprint
from scenejax.runtime.hosts import from_each, place_in_team
from scenejax.runtime.run_folder import claim
from scenejax.stages.compose import Chain
from scenejax.stages.registry import from_json, to_json
from scenejax.tuning import format1
from scenejax.tuning.budget import Budget
from scenejax.tuning.candidates import Candidate, Family, described, trial_key
from scenejax.tuning.costs import CostModel, machine_rate
from scenejax.tuning.halving import Outcome, Scorer
from scenejax.tuning.journal import Journal

_MOST_VALIDATION_IMAGES = 5000
_MOST_LEFT_OUT_IMAGES = 2000


class Session:
    """One search in progress. Make it with `open_session`."""

    def __init__(self, key: PRNGKeyArray, data: Data, journal: Journal, minutes: float | None) -> None:
        self.swarm_key, self.fit_key = jax.random.split(key)
        self.data, self.journal = data, journal
        if data.validation is None:
            scoring_data, held = data.sample(max(_MOST_LEFT_OUT_IMAGES, 10 * len(data.classes))), 0
        else:
            validation = data.validation.sample(_MOST_VALIDATION_IMAGES)
            scoring_data, held = replace(data, validation=validation), len(validation)
        rate = machine_rate() if minutes is None else journal.decide("operations a second", machine_rate)
        self.costs = CostModel(data.shape, len(data), held, rate)
        self.budget = Budget(journal, self.costs, minutes)
        self.scorer = Scorer(self.fit_key, scoring_data, self.costs)
        self._outcomes: dict[str, Outcome] = {}
        self._prefixes: set[Chain] = set()
        format1.upgrade(journal)
        register_all()
        # A candidate that was halved away and later completed has two rows, which are met in that order.
        self._stored: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for row in journal.trials:
            # Reading a pipeline gives it the defaults of settings that its stages have gained since.
            self._stored[trial_key(from_json(row["pipeline"]))].append(row)

    def score(
        self,
        entry: str,
        family: Family,
        candidates: Sequence[Candidate],
        favoured: Sequence[Candidate] = (),
        on_progress: Callable[[float], object] = lambda seconds: None,
    ) -> list[Outcome]:
        """Looks the candidates up in the journal's table, and adds those that it lacks, marked as `entry`."""

        def is_fresh(candidate: Candidate) -> bool:
            known = self._outcomes.get(candidate.key)
            return known is None or (candidate in favoured and not known.complete and known.score is not None)

        for candidate in candidates:
            while is_fresh(candidate) and self._stored[candidate.key]:
                self._accept(candidate, self._stored[candidate.key].pop(0))
        if fresh := [candidate for candidate in dict.fromkeys(candidates) if is_fresh(candidate)]:
            if (outcomes := format1.take_outcomes(self.journal, entry, len(fresh))) is None:
                scored = self.scorer.score(family, fresh, favoured, on_progress)
                outcomes = [scored[candidate.key]._asdict() for candidate in fresh]
            rows = [
                {"round": entry, "pipeline": described(candidate.pipeline), **outcome}
                for candidate, outcome in zip(fresh, outcomes, strict=True)
            ]
            for candidate, row in zip(fresh, self.journal.add_trials(rows), strict=True):
                self._accept(candidate, row)
        return [self._outcomes[candidate.key] for candidate in candidates]

    def score_fully(self, entry: str, family: Family, settings: dict[str, Any]) -> Outcome:
        """The outcome of a complete trial of these settings."""
        candidate = family.candidate(settings)
        return self.score(entry, family, [candidate], [candidate])[0]

    def is_late(self, entry: str, family: Family) -> bool:
        """Whether another generation would eat into the winner's training."""
        seconds = self.costs.generation(family) + self._seconds_for_prefix(family.candidate({}))
        return self.budget.is_late(entry, seconds)

    def _seconds_for_prefix(self, candidate: Candidate) -> float:
        return 0 if candidate.prefix in self._prefixes else self.costs.fitting(candidate.prefix)

    def _accept(self, candidate: Candidate, row: dict[str, Any]) -> None:
        self._outcomes[candidate.key] = outcome = Outcome(*(row[name] for name in Outcome._fields))
        self.budget.expected += outcome.planned_seconds + self._seconds_for_prefix(candidate)
        self._prefixes.add(candidate.prefix)


def require_budget(minutes: float | None) -> None:
    if minutes is not None and not 0 < minutes < math.inf:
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
    require_classes(train, least=2 if pipeline.uses_labels else 0)
    require_budget(minutes)
    data = replace(train, validation=None if validation is None else as_validation(validation, train))
    data = data.labelled() if pipeline.uses_labels else data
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
