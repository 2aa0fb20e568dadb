"""Stages that are fitted in closed form. A search solves many of them as one population."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.runtime.population import Layout, population_map, single_layout
from scenejax.stages.base import Info, Stage


@dataclass(frozen=True)
class Solved(Stage):
    """A stage whose `fit` is `pose`, `solve` and `conclude`.

    If it `chooses`, its info has a "held_out_score", which needs no validation images.
    """

    def pose(self, key: PRNGKeyArray, data: Data) -> PyTree | None:
        """The arrays of the costly step, or `None` if `conclude` does all the work."""
        raise NotImplementedError

    @staticmethod
    def solve(problem: PyTree, shared: None) -> PyTree:
        """The costly step. Pure, and free of settings."""
        raise NotImplementedError

    def conclude(self, key: PRNGKeyArray, data: Data, solution: PyTree | None) -> tuple[PyTree, Info]:
        raise NotImplementedError

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        data = data.cached()
        [solution] = solve_population([self], [self.pose(key, data)], single_layout())
        return self.conclude(key, data, solution)


def solve_population(
    stages: Sequence[Stage], problems: Sequence[PyTree | None], layout: Layout
) -> list[PyTree]:
    """Solves one call's worth of problems, those of equal shape together."""
    groups: dict[tuple, list[int]] = defaultdict(list)
    solutions: dict[int, PyTree] = {}
    for index, (stage, problem) in enumerate(zip(stages, problems, strict=True)):
        if isinstance(stage, Solved) and problem is not None:
            groups[stage.solve, *map(np.shape, jax.tree.leaves(problem))].append(index)
    for (solve, *_), indices in groups.items():
        members = [problems[index] for index in indices]
        solutions.update(zip(indices, population_map(solve, members, None, layout), strict=True))
    return [solutions.get(index) for index in range(len(problems))]
