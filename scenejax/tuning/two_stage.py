"""The MPSO paper's search: one swarm for the restorer, and one for the classifier behind it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from jaxtyping import PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.errors import InputError
from scenejax.stages.compose import Chain
from scenejax.stages.simple import Identity
from scenejax.swarm.space import Dimension, Space
from scenejax.tuning import format1
from scenejax.tuning.candidates import Family
from scenejax.tuning.costs import CostModel
from scenejax.tuning.effort import Effort
from scenejax.tuning.final import Finalist, final_models
from scenejax.tuning.found import Found, Restoration
from scenejax.tuning.halving import Outcome
from scenejax.tuning.level import Level, Settings, Trial
from scenejax.tuning.session import Session, open_session

RESTORATION, CLASSIFICATION = "restoration", "classification"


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
        costs, inner = session.costs, families[1]
        last_trials = (1 + baseline) * costs.generation(
            replace(inner, effort=replace(classification, particles=1))
        )
        closing = last_trials + baseline * costs.final(pipeline)
        outer, inner = session.budget.plan(families, partial(_seconds, costs, cycles, nested), closing)
        level, trials = (
            _nest(session, outer, inner, starts)
            if nested
            else _alternate(session, outer, inner, starts, cycles)
        )
        best, behind = (level.best, level.family) if format1.keeps_model(session.journal) else level.winner
        entry = "no restoration" if best is level.best else "no restoration, earlier best"
        verdict, winner = _with_or_without_restorer(session, entry, behind, best)
        finalists = {"model": winner}
        if baseline:
            own = {path: pipeline.setting(path) for path in inner.space.names}
            if (start := session.score_fully("baseline", level.family, own)).score is not None:
                finalists["baseline"] = Finalist(pipeline.settled(start.info), level.family.candidate(own))
        models = final_models(session, finalists)
    return Found(
        model=models["model"],
        settings={path: behind.pipeline.setting(path) for path in outer.space.names} | best.settings,
        score=max(verdict.accuracy, verdict.accuracy_without),
        trials=tuple(trials),
        plan={RESTORATION: outer.effort, CLASSIFICATION: inner.effort},
        seconds=session.journal.entries["seconds"],
        stopped_by_clock=session.budget.fell_behind,
        restoration=verdict,
        baseline=models.get("baseline"),
    )


def _with_or_without_restorer(
    session: Session, entry: str, family: Family, best: Trial
) -> tuple[Restoration, Finalist]:
    name = family.pipeline.names[0]
    unrestored = replace(family, pipeline=family.pipeline.with_settings({name: Identity()}))
    without = session.score_fully(entry, unrestored, best.settings)
    verdict = Restoration(family.whole(best.settings)[name], best.score or 0.0, without.score or 0.0)
    family, trial = (family, best) if verdict.helps else (unrestored, without)
    final = family.whole(best.settings).settled(trial.info)
    return verdict, Finalist(final, family.candidate(best.settings), trial.score)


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
) -> tuple[Level, list[Trial]]:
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
    return classifier, restorer.trials + classifier.trials


def _nest(
    session: Session, outer: Family, inner: Family, starts: Sequence[Settings]
) -> tuple[Level, list[Trial]]:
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
    return swarms[repr(restorer.best.settings)], trials


def _seconds(costs: CostModel, cycles: int, nested: bool, outer: Family, inner: Family) -> float:
    restoring, generation = costs.fitting(outer.pipeline), costs.generation(inner)
    swarm = restoring + inner.effort.generations * generation
    if nested:
        return outer.effort.particles * outer.effort.generations * swarm
    changes = min(cycles, outer.effort.generations, inner.effort.generations) - 1
    level_one = outer.effort.generations * costs.generation(outer)
    return level_one + swarm + changes * (restoring + generation)
