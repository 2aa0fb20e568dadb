"""One swarm over one space, moved a generation at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from scenejax.errors import InputError
from scenejax.runtime.progress import progress_bar
from scenejax.stages.base import Info
from scenejax.stages.compose import Chain, stage_key
from scenejax.stages.registry import from_json
from scenejax.swarm.rules import RULES
from scenejax.tuning.candidates import Family, described
from scenejax.tuning.halving import Outcome
from scenejax.tuning.session import Session

Settings = dict[str, Any]


class Trial(NamedTuple):
    """One particle in one generation."""

    level: str
    generation: int
    settings: Settings
    score: float | None  # None if it diverged
    steps: int
    complete: bool  # False if it was halved away
    info: Info
    best_so_far: float | None = None


class Level:
    """A swarm whose first particles start at the pipeline's own settings, and then at `starts`."""

    def __init__(self, name: str, session: Session, family: Family, starts: Sequence[Settings] = ()) -> None:
        self.name, self.family, self._session = name, family, session
        effort, space = family.effort, family.space
        own = {path: family.pipeline.setting(path) for path in space.names}
        positions = np.stack([space.encode(own | start) for start in ({}, *starts)])
        self._swarm = RULES[effort.rule](effort.particles, effort.generations)
        self._state = self._swarm.init(stage_key(session.swarm_key, name), len(space), positions)
        self.trials: list[Trial] = []
        self.generation = 0
        self._best: Trial | None = None
        self._winner: tuple[Trial, Family] | None = None

    @property
    def has_best(self) -> bool:
        return self._best is not None

    @property
    def best(self) -> Trial:
        """The best complete trial of the pipeline as it now stands."""
        if self._best is None:
            raise InputError(f"Every candidate of the {self.name} search diverged. Lower the learning rates.")
        return self._best

    @property
    def winner(self) -> tuple[Trial, Family]:
        """The best complete trial behind any restorer so far, and the family that it was one of."""
        return self._winner or (self.best, self.family)

    @property
    def _entry(self) -> str:
        return f"{self.name}, generation {self.generation + 1}"

    def ask(self) -> list[Settings]:
        """The next generation. One that is in the journal stands, whichever rule chose it."""
        positions = np.array(self._swarm.ask(self._state))
        asked = self._decode(positions)
        stored = self._session.journal.once(f"{self._entry}, particles", lambda: list(map(_written, asked)))
        for particle, written in enumerate(stored):
            settings = {path: from_json(value) for path, value in written.items()}
            if _written(settings) != _written(asked[particle]):
                asked[particle], positions[particle] = settings, self.family.space.encode(settings)
        self._state = self._state._replace(positions=jnp.asarray(positions))
        return asked

    def tell(self, settings: Sequence[Settings], outcomes: Sequence[Outcome]) -> None:
        self._record(settings, outcomes)
        self._state = self._swarm.tell(self._state, _losses(outcomes))
        self.generation += 1

    def run(self, generations: int, pipeline: Chain | None = None, unit: str = "{:.1%}") -> None:
        """Moves the swarm, unless the clock stops it. A new `pipeline` makes it score its bests again."""
        each = self._session.costs.generation(self.family)
        with progress_bar(self.name.capitalize(), generations * each, keep=True) as bar:
            for done in range(1, generations + 1):
                limit = done * each
                moved = self._move(
                    pipeline, lambda seconds, limit=limit: bar.update(min(seconds, limit - bar.n))
                )
                if not moved:
                    break
                if self._best is not None:
                    bar.set_postfix_str(f"best {unit.format(self._best.score)}", refresh=False)
                bar.n = min(limit, bar.total)
                bar.refresh()

    def _move(self, pipeline: Chain | None, on_progress: Callable[..., object]) -> bool:
        family = self.family if pipeline is None else replace(self.family, pipeline=pipeline)
        entry = self._entry
        if self.has_best and self._session.is_late(entry, family):
            return False
        asked, stale, champion = self.ask(), [], []
        if family != self.family and self.generation:
            champion = [] if self._best is None else [self._best.settings]
            stale = self._decode(self._state.best_positions)
        candidates = [family.candidate(settings) for settings in (*champion, *stale, *asked)]
        outcomes = self._session.score(entry, family, candidates, candidates[: len(champion)], on_progress)
        self.family, old = family, len(champion) + len(stale)
        if stale:
            self._best = None
            self._record([*champion, *stale], outcomes[:old])
            self._state = self._swarm.rescore(self._state, _losses(outcomes[len(champion) : old]))
        self.tell(asked, outcomes[old:])
        return True

    def _decode(self, positions: Any) -> list[Settings]:
        return [self.family.repaired(self.family.space.decode(at)) for at in np.asarray(positions)]

    def _record(self, settings: Sequence[Settings], outcomes: Sequence[Outcome]) -> None:
        for point, (score, steps, complete, info, _) in zip(settings, outcomes, strict=True):
            trial = Trial(self.name, self.generation + 1, point, score, steps, complete, info)
            if complete and score is not None and (self._best is None or score > (self._best.score or 0)):
                self._best = trial
                if self._winner is None or score > (self._winner[0].score or 0):
                    self._winner = trial, self.family
                    self._session.budget.reserve(self._session.costs.final(self.family.whole(point)))
            self.trials.append(trial._replace(best_so_far=self._best and self._best.score))


def _written(settings: Settings) -> Settings:
    return {path: described(value) for path, value in settings.items()}


def _losses(outcomes: Sequence[Outcome]) -> np.ndarray:
    return np.array([np.nan if outcome.score is None else -outcome.score for outcome in outcomes], np.float32)
