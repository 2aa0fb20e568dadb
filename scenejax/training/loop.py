"""Gradient steps on one network. All that differs between particles is in the state, so `vmap` applies."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from scenejax.ops.forms import training_forms
from scenejax.training.optimizers import Optimizer

Scalar = Array | np.int32 | np.float32

_AVERAGED_STEPS = 20


class Aux(NamedTuple):
    """What one batch gives besides its loss: new values of untrained variables, and a score to track."""

    statistics: PyTree
    score: Float[Array, ""]


class TrainState(NamedTuple):
    """A network in training.

    Attributes:
        variables: Flax variables. Only "params" gets gradients.
        mask: 0 for parameters that are padding, which therefore stay 0. `None` if there is none.
        moments: The optimiser's state.
        key: Raw key data, from which each step's randomness comes.
        step: The steps taken.
        steps: The length of the schedule, at whose end training stops.
        learning_rate: The schedule's peak.
        score: A moving average of the batches' scores.
        target: Training also stops when `score` reaches this.
    """

    variables: PyTree
    mask: PyTree
    moments: PyTree
    key: Any
    step: Scalar
    steps: Scalar
    learning_rate: Scalar
    score: Scalar
    target: Scalar


Loss = Callable[[PyTree, PRNGKeyArray, Int[Array, " batch"]], tuple[Float[Array, ""], Aux]]


def start(
    key: PRNGKeyArray,
    variables: PyTree,
    mask: PyTree,
    optimizer: Optimizer,
    steps: int,
    learning_rate: float,
    target: float = np.inf,
) -> TrainState:
    """The state before the first step, on the host."""
    return TrainState(
        variables,
        mask,
        moments=jax.device_get(jax.jit(optimizer.direction.init)(variables["params"])),
        key=np.asarray(jax.random.key_data(key)),
        step=np.int32(0),
        steps=np.int32(steps),
        learning_rate=np.float32(learning_rate),
        score=np.float32(0),
        target=np.float32(target),
    )


def batch_indices(key: PRNGKeyArray, step: Scalar, count: int, size: int) -> Int[Array, " size"]:
    """The rows of one batch. An epoch visits every row, in new company, with no sort.

    Each slot of the batch walks its own stretch of the rows. Rows sorted by class give balanced batches.
    """
    stretch = -(-count // size)
    offsets = jax.random.randint(jax.random.fold_in(key, step // stretch), (size + 1,), 0, count)
    return (jnp.arange(size) * stretch + (step + offsets[1:]) % stretch + offsets[0]) % count


def take_step(
    state: TrainState, loss: Callable[[PyTree], tuple[Float[Array, ""], Aux]], optimizer: Optimizer
) -> TrainState:
    """One gradient step on `loss(variables)`."""
    params = state.variables["params"]
    with training_forms():
        gradients, aux = jax.grad(lambda p: loss({**state.variables, "params": p}), has_aux=True)(params)
    masked = gradients if state.mask is None else jax.tree.map(jnp.multiply, gradients, state.mask)
    direction, moments = optimizer.direction.update(masked, state.moments, params)
    rate = state.learning_rate * optimizer.schedule((state.step + 0.5) / state.steps)
    params = optax.apply_updates(params, optax.tree.scale(-rate, direction))
    return state._replace(
        variables={**aux.statistics, "params": params},
        moments=moments,
        step=state.step + 1,
        score=state.score + (aux.score - state.score) / jnp.minimum(state.step + 1, _AVERAGED_STEPS),
    )


def advance(
    state: TrainState, loss: Loss, optimizer: Optimizer, count: int, batch_size: int, steps: int
) -> TrainState:
    """Takes `steps` steps over `count` examples, or fewer if training stops first."""

    def on_next_batch(state: TrainState) -> TrainState:
        order_key, step_key = jax.random.split(jax.random.wrap_key_data(jnp.asarray(state.key)))
        rows = batch_indices(order_key, state.step, count, batch_size)
        key = jax.random.fold_in(step_key, state.step)
        return take_step(state, lambda variables: loss(variables, key, rows), optimizer)

    def unless_stopped(state: TrainState, _: None) -> tuple[TrainState, None]:
        going = (state.step < state.steps) & ((state.score < state.target) | (state.step < _AVERAGED_STEPS))
        return lax.cond(going, on_next_batch, lambda same: same, state), None

    return lax.scan(unless_stopped, state, length=steps)[0]
