"""The MPSO paper's search: one swarm for the restorer, and one for the classifier behind it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
from jaxtyping import PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.errors import InputError
from scenejax.stages.compose import Chain
from scenejax.stages.simple import Identity
from scenejax.swarm.space import Dimension, Space
from scenejax.tuning.candidates import Family
from scenejax.tuning.costs import CostModel
from scenejax.tuning.effort import Effort
from scenejax.tuning.found import Found, Restoration
from scenejax.tuning.halving import Outcome
from scenejax.tuning.level import Level, Settings, Trial
from scenejax.tuning.plan import plan_search
from scenejax.tuning.session import Session, open_session

RESTORATION, CLASSIFICATION = "restoration", "classification"


@dataclass(frozen=True)
class _Result:
    classifier: Level
    restorer_settings: Settings
    trials: list[Trial]


def two_stage_search(
    key: PRNGKeyArray,
    pipeline: Chain,
    space: Mapping[str, Dimension] | Space,
    train: Data,
    validation: Data,
    *,
    restoration: Effort = Effort(),
    classification: Effort = Effort(),
    cycles: int = 2,
    nested: bool = False,
    starts: Sequence[Settings] = (),
    baseline: bool = False,
    minutes: float | None = None,
    workdir: str | os.PathLike | None = None,
) -> Found:
    """Searches a pipeline whose first stage restores images, and drops that stage if it does not help.

    In each cycle the restorer's swarm moves, scored by validation PSNR. Then the classifier's swarm moves,
    scored by validation accuracy behind the best restorer so far.

    Args:
        key, pipeline, space, train, validation, minutes, workdir: As in `search`.
        restoration: The effort for the first stage's dimensions.
        classification: The effort for all others.
        cycles: Each swarm's generations are spread over this many turns.
        nested: Instead of taking turns, score each restorer by a whole swarm of classifiers.
        starts: Classifier settings for particles to start at, after the one at the pipeline's own.
        baseline: Also train `pipeline` as it is, in the same way as the winner.
    """
    families = _families(pipeline, Space(space), restoration, classification, train.shape)
    if cycles < 1:
        raise InputError(f"cycles is {cycles}; it must be at least 1.")
    identity = {"space": Space(space), RESTORATION: restoration, CLASSIFICATION: classification}
    identity |= {"cycles": cycles, "nested": nested, "starts": list(starts), "baseline": baseline}
    with open_session(key, pipeline, train, validation, minutes, workdir, **identity) as session:

        def plan() -> list[dict]:
            efforts = plan_search(
                families, lambda f: _seconds(session.costs, f, cycles, nested), session.budget
            )
            return [asdict(effort) for effort in efforts]

        efforts = [Effort(**planned) for planned in session.journal.decide("plan", plan)]
        outer, inner = (
            replace(family, effort=effort) for family, effort in zip(families, efforts, strict=True)
        )
        result = (
            _nest(session, outer, inner, starts)
            if nested
            else _alternate(session, outer, inner, starts, cycles)
        )

        level, name = result.classifier, pipeline.names[0]
        best, behind = level.winner or (level.best, level.family)
        unrestored = replace(behind, pipeline=behind.pipeline.with_settings({name: Identity()}))
        without = session.score_fully("no restoration", unrestored, best.settings)
        verdict = Restoration(behind.whole(best.settings)[name], best.score or 0.0, without.score or 0.0)
        family, info = (behind, best.info) if verdict.helps else (unrestored, without.info)
        finals = {"model": family.whole(best.settings).settled(info)}
        if baseline:
            own = {path: pipeline.setting(path) for path in inner.space.names}
            finals["baseline"] = pipeline.settled(session.score_fully("baseline", level.family, own).info)
        models = session.train_finally(finals)
    return Found(
        model=models["model"],
        settings={path: behind.pipeline.setting(path) for path in outer.space.names} | best.settings,
        score=max(verdict.accuracy, verdict.accuracy_without),
        trials=tuple(result.trials),
        plan={RESTORATION: outer.effort, CLASSIFICATION: inner.effort},
        seconds=session.seconds,
        stopped_by_clock=session.stopped_by_clock,
        restoration=verdict,
        baseline=models.get("baseline"),
    )


def _families(
    pipeline: Chain, space: Space, restoration: Effort, classification: Effort, shape: tuple[int, ...]
) -> list[Family]:
    Family(pipeline, space, classification, shape).check()
    name, restorer = pipeline.parts[0]
    first = {path: dimension for path, dimension in space.dimensions if path.partition(".")[0] == name}
    others = {path: dimension for path, dimension in space.dimensions if path not in first}
    if not (restorer.makes_images and first and others):
        raise InputError(
            "A two-stage search needs a restorer first, and dimensions both for it and behind it."
        )
    return [
        Family(Chain(pipeline.parts[:1]), Space(first), restoration, shape),
        Family(pipeline, Space(others), classification, shape),
    ]


def _turns(generations: int, cycles: int) -> list[int]:
    return [len(turn) for turn in np.array_split(range(generations), cycles)]


def _alternate(
    session: Session, outer: Family, inner: Family, starts: Sequence[Settings], cycles: int
) -> _Result:
    restorer, classifier = Level(RESTORATION, session, outer), Level(CLASSIFICATION, session, inner, starts)
    # Every turn of the restorer is followed by one of the classifier, so that no restorer goes untried.
    cycles = min(cycles, inner.effort.generations)
    turns = zip(
        _turns(outer.effort.generations, cycles), _turns(inner.effort.generations, cycles), strict=True
    )
    for restoring, classifying in turns:
        if restoring:
            restorer.run(restoring, unit="{:.2f} dB")
        classifier.run(classifying, inner.pipeline.with_settings(restorer.best.settings))
    settings = {path: classifier.family.pipeline.setting(path) for path in outer.space.names}
    return _Result(classifier, settings, restorer.trials + classifier.trials)


def _nest(session: Session, outer: Family, inner: Family, starts: Sequence[Settings]) -> _Result:
    restorer, swarms = Level(RESTORATION, session, outer), dict[str, Level]()
    for _ in range(outer.effort.generations):
        asked, outcomes = restorer.ask(), []
        for settings in asked:
            entry = f"{CLASSIFICATION} {len(swarms) + 1}"
            if repr(settings) not in swarms and not (swarms and session.is_late(entry, inner)):
                behind = replace(inner, pipeline=inner.pipeline.with_settings(settings))
                swarms[repr(settings)] = Level(entry, session, behind, starts)
                swarms[repr(settings)].run(inner.effort.generations)
            swarm = swarms.get(repr(settings))
            score = swarm.best.score if swarm and swarm.has_best else None
            outcomes.append(Outcome(score, 0, swarm is not None, {}, 0))
        restorer.tell(asked, outcomes)
    trials = restorer.trials + [trial for swarm in swarms.values() for trial in swarm.trials]
    return _Result(swarms[repr(restorer.best.settings)], restorer.best.settings, trials)


def _seconds(costs: CostModel, families: Sequence[Family], cycles: int, nested: bool) -> float:
    outer, inner = families
    restoring, generation = costs.fitting(outer.pipeline), costs.generation(inner)
    swarm = restoring + inner.effort.generations * generation
    last_trials = 2 * costs.generation(replace(inner, effort=replace(inner.effort, particles=1)))
    if nested:
        return outer.effort.particles * outer.effort.generations * swarm + last_trials
    changes = min(cycles, outer.effort.generations, inner.effort.generations) - 1
    level_one = outer.effort.generations * costs.generation(outer)
    return level_one + swarm + changes * (restoring + generation) + last_trials
