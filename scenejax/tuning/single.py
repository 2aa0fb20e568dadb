"""One swarm over any pipeline."""

import os
from collections.abc import Mapping

from jaxtyping import PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.stages.base import Stage
from scenejax.stages.compose import as_chain
from scenejax.swarm.space import Dimension, Space
from scenejax.tuning.candidates import Family
from scenejax.tuning.effort import Effort
from scenejax.tuning.final import Finalist, final_models
from scenejax.tuning.found import Found
from scenejax.tuning.level import Level
from scenejax.tuning.session import open_session, split_for_search


def search(
    key: PRNGKeyArray,
    pipeline: Stage,
    space: Mapping[str, Dimension] | Space,
    train: Data,
    validation: Data | None = None,
    *,
    particles: int = Effort.particles,
    generations: int = Effort.generations,
    steps: int | None = Effort.steps,
    rungs: int = Effort.rungs,
    rule: str = Effort.rule,
    minutes: float | None = None,
    workdir: str | os.PathLike | None = None,
) -> Found:
    """Finds the settings with the best validation score, and trains them on both sets of images.

    The score is accuracy, or PSNR for a pipeline that ends in a restorer. One particle starts at the
    pipeline's own settings.

    >>> space = {"head.hidden": sj.Choice(8, 64)}
    >>> found = sj.search(key, model.pipeline, space, train, val, particles=3, generations=1)
    >>> list(found.settings), len(found.trials)
    (['head.hidden'], 3)

    Args:
        key: Seeds the swarm and all training.
        pipeline: A chain of stages.
        space: Dimensions by path, such as "features.depth". A stage's name alone takes a `Choice` of stages.
        train: Trials train on these images,
        validation: and are scored on these. Without them, an ELM on features that saw no label is scored by
            smoothed leave-one-out accuracy, which spends no images; other pipelines get a fifth of `train`.
        particles, generations, steps, rungs, rule: As in `Effort`.
        minutes: A time budget, of which the final training is reserved first. Without one, the work is fixed.
        workdir: Keeps a journal and the model. The same call goes on from there.
    """
    start = as_chain(pipeline)
    family = Family(start, Space(space), Effort(particles, generations, steps, rungs, rule), train.shape)
    family.check()
    if validation is None and not family.can_leave_one_out:
        train, validation = split_for_search(train)
    identity = {"space": family.space, "effort": family.effort}
    with open_session(key, start, train, validation, minutes, workdir, **identity) as session:

        def searching(one: Family) -> float:
            prefix = one.candidate({}).prefix
            return session.costs.fitting(prefix) + one.effort.generations * session.costs.generation(one)

        [family] = session.budget.plan([family], searching)
        level = Level("search", session, family)
        level.run(family.effort.generations, unit="{:.4g}")
        best = level.best
        winner = Finalist(
            family.whole(best.settings).settled(best.info), family.candidate(best.settings), best.score
        )
        models = final_models(session, {"model": winner})
    return Found(
        model=models["model"],
        settings=best.settings,
        score=best.score or 0.0,
        trials=tuple(level.trials),
        plan={level.name: family.effort},
        seconds=session.journal.entries["seconds"],
        stopped_by_clock=session.budget.fell_behind,
    )
