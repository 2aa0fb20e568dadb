"""Stages that learn by gradient steps. `fit` and the search both go through `train_population`."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import chex
import jax
import numpy as np
from jaxtyping import PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.errors import InputError
from scenejax.runtime.population import Layout, population_map, share, single_layout
from scenejax.runtime.progress import progress_bar
from scenejax.stages.base import Info, Shape, Stage
from scenejax.training.loop import TrainState
from scenejax.training.weights import initial_variables, pad_variables

# The steps in one call of the compiled program. Any longer training is more calls of the same program.
SEGMENT = 20


class Diverged(InputError):
    """Training gave numbers that are not finite."""


@dataclass(frozen=True, kw_only=True)
class Trained(Stage):
    """A stage that a search can mask, vmap and halve.

    Attributes:
        traced: Settings that live in the `TrainState`, and so need no compilation of their own.
        paddable: Settings that can be raised without changing the network, by masking what is added.
    """

    traced: ClassVar[tuple[str, ...]] = ("steps", "learning_rate")
    paddable: ClassVar[tuple[str, ...]] = ()

    steps: int
    learning_rate: float

    @property
    def front(self) -> Stage | None:
        """A stateless stage that `apply` begins with, and that a search need not repeat for each trial."""
        return None

    def examples(self, data: Data) -> PyTree:
        """The arrays that `advance` draws its batches from."""
        raise NotImplementedError

    def variable_shapes(self, data: Data) -> PyTree:
        """The shapes of the network's variables."""
        raise NotImplementedError

    def start(self, key: PRNGKeyArray, variables: PyTree, mask: PyTree) -> TrainState:
        """The state before the first step, with this stage's traced settings."""
        raise NotImplementedError

    def advance(self, state: TrainState, examples: PyTree, steps: int) -> TrainState:
        """Takes `steps` steps. Pure, and it reads traced settings from `state` alone."""
        raise NotImplementedError

    def step_cost(self, shape: Shape) -> float:
        """The arithmetic of one step."""
        return 0

    def step_bytes(self, shape: Shape) -> float:
        """The memory of one step. With the default, an accelerator trains few such networks at once."""
        return 2**28

    def for_trial(self, steps: int) -> Self:
        """The cheaper stage that stands for this one in a search."""
        return dataclasses.replace(self, steps=steps)

    def static(self, largest: Mapping[str, Any] | None = None) -> Self:
        """The stage whose compiled program trains this one, padded up to the `largest` settings if given."""
        defaults: dict[str, Any] = {
            f.name: f.default for f in dataclasses.fields(self) if f.name in self.traced
        }
        padded = {k: max(v, getattr(self, k)) for k, v in (largest or {}).items() if k in self.paddable}
        return dataclasses.replace(self, **defaults, **padded)

    def init(self, key: PRNGKeyArray, data: Data, static: Self) -> TrainState:
        """This network's first state, inside the shapes of `static`. Padding changes no weight."""
        weights_key, steps_key = jax.random.split(key)
        shapes = self.variable_shapes(data)
        room = shapes if static == self.static() else static.variable_shapes(data)
        variables = initial_variables(weights_key, shapes)
        mask = pad_variables(jax.tree.map(np.ones_like, variables["params"]), room["params"])
        return self.start(steps_key, pad_variables(variables, room), mask)

    def fit(self, key: PRNGKeyArray, data: Data, start: PyTree = None) -> tuple[PyTree, Info]:
        """With `start`, the state of an earlier fit, training goes on from those weights."""
        stage, layout = self.suited_to(data.shape), single_layout()
        examples = share(stage.examples(data), layout)
        first = stage.init(key, data, stage.static())
        first = first if start is None else first._replace(variables=start)
        with progress_bar(f"Training {type(self).__name__}", math.ceil(self.steps / SEGMENT)) as bar:
            [last] = train_population(stage.static(), [first], examples, self.steps, layout, bar.update)
        if not is_finite(last.variables):
            raise Diverged(f"{type(self).__name__} diverged at learning_rate={self.learning_rate}. Lower it.")
        return last.variables, {"steps": int(last.step), "training_score": float(last.score)}


@dataclass(frozen=True)
class Segment:
    """`SEGMENT` steps of a stage, as a hashable function."""

    stage: Trained

    def __call__(self, state: TrainState, examples: PyTree) -> TrainState:
        return self.stage.advance(state, examples, SEGMENT)


def train_population(
    static: Trained,
    states: Sequence[TrainState],
    examples: PyTree,
    steps: int,
    layout: Layout,
    on_segment: Callable[[], object] = lambda: None,
) -> list[TrainState]:
    """Advances one call's worth of networks by `steps` steps, rounded up to whole segments."""
    chex.assert_trees_all_equal_shapes(states[0], *states)
    return population_map(Segment(static), states, examples, layout, math.ceil(steps / SEGMENT), on_segment)


def is_finite(state: PyTree) -> bool:
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state))
