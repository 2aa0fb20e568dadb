"""Stages that are fitted in closed form. A search solves many of them as one population."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.runtime.population import Layout, population_map, single_layout
from scenejax.stages.base import Info, Stage
from scenejax.stages.head import Head


class Problem(NamedTuple):
    """`arrays` go to `solve`, and are replaced by its answer. `kept` stays on the host for `conclude`."""

    arrays: PyTree
    kept: PyTree


@dataclass(frozen=True)
class Solved(Head):
    """A head whose `fit` is `pose`, `solve` and `conclude`.

    If it `chooses`, its info has a "held_out_score", which needs no validation images.
    """

    def pose(self, key: PRNGKeyArray, data: Data) -> Problem | None:
        """The costly step's problem, or `None` if `conclude` does all the work."""
        raise NotImplementedError

    @staticmethod
    def solve(arrays: PyTree, shared: None) -> PyTree:
        """The costly step. Pure, and free of settings."""
        raise NotImplementedError

    def conclude(self, key: PRNGKeyArray, data: Data, solved: Problem | None) -> tuple[PyTree, Info]:
        raise NotImplementedError

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        data = data.labelled().cached()
        [solution] = solve_population([self], [self.pose(key, data)], single_layout())
        return self.conclude(key, data, solution)


def solve_population(
    stages: Sequence[Stage], problems: Sequence[Problem | None], layout: Layout
) -> list[Problem | None]:
    """Solves one call's worth of problems, those of equal shape together."""
    groups: dict[tuple, dict[int, Problem]] = defaultdict(dict)
    solutions: dict[int, Problem] = {}
    for index, (stage, problem) in enumerate(zip(stages, problems, strict=True)):
        if isinstance(stage, Solved) and problem is not None:
            groups[stage.solve, *map(np.shape, jax.tree.leaves(problem.arrays))][index] = problem
    for (solve, *_), group in groups.items():
        answers = population_map(solve, [problem.arrays for problem in group.values()], None, layout)
        for (index, problem), answer in zip(group.items(), answers, strict=True):
            solutions[index] = problem._replace(arrays=answer)
    return [solutions.get(index) for index in range(len(problems))]
