"""Running a swarm on any objective: compiled whole if JAX can trace it, and otherwise call by call."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from scenejax.errors import InputError
from scenejax.swarm.rules import ElitePSO, Swarm, SwarmState
from scenejax.swarm.space import Dimension, LogReal, Real, Space

Objective = Callable[[dict[str, Any]], Any]

_DEFAULT = ElitePSO(particles=40, generations=200)


class Minimum(NamedTuple):
    """The best settings, their loss, and the best loss after each generation."""

    settings: dict[str, Any]
    loss: Float[Array, ""]
    history: Float[Array, " generations"]


def minimize(
    key: PRNGKeyArray,
    objective: Objective,
    space: Mapping[str, Dimension] | Space,
    swarm: Swarm = _DEFAULT,
    *,
    jit: bool | None = None,
) -> Minimum:
    """Finds settings with a low loss. The default swarm scores 8,000 of them.

    >>> best = minimize(key, lambda at: (at["x"] - 1) ** 2, {"x": sj.Real(-5, 5)})
    >>> print(best.settings["x"].round(2))
    1.0
    >>> minimize(key, lambda at: len(at["word"]), {"word": sj.Choice("three", "one")}).settings
    {'word': 'one'}

    Args:
        objective: From a dictionary of settings to a number. NaN counts as the worst.
        jit: `True` compiles the whole run, which then works under `jit` and `vmap`. `False` calls `objective`
            once for each particle, with Python values. `None` compiles if that is possible. Give `False` for
            an objective with side effects or its own random numbers, since compiling calls it only once.
    """
    space = Space(space)
    if jit is None:
        jit = _can_trace(objective, space)
    return (_compiled if jit else _call_by_call)(key, objective, space, swarm)


def _can_trace(objective: Objective, space: Space) -> bool:
    try:
        jax.eval_shape(lambda at: objective(space.traced(at)), jnp.zeros(len(space)))
    except Exception:  # Other libraries refuse a tracer with any error. A real fault comes again.
        return False
    return True


def _compiled(key: PRNGKeyArray, objective: Objective, space: Space, swarm: Swarm) -> Minimum:
    def generation(state: SwarmState, _: None) -> tuple[SwarmState, Array]:
        state = swarm.tell(state, jax.vmap(lambda at: objective(space.traced(at)))(swarm.ask(state)))
        return state, state.best_loss

    state, history = jax.lax.scan(generation, swarm.init(key, len(space)), length=swarm.generations)
    return Minimum(space.traced(state.best_position), state.best_loss, history)


def _call_by_call(key: PRNGKeyArray, objective: Objective, space: Space, swarm: Swarm) -> Minimum:
    def settings(position: list[float]) -> dict[str, Any]:
        """`Space.decode` would round the real numbers."""
        return {
            name: dim.traced(unit) if isinstance(dim, Real | LogReal) else dim.value(unit)
            for (name, dim), unit in zip(space.dimensions, position, strict=True)
        }

    def loss(position: list[float]) -> float:
        value = objective(settings(position))
        try:
            return float(value)
        except (TypeError, ValueError) as error:
            raise InputError(f"The objective gave {value!r}; it must give one number.") from error

    state, history = swarm.init(key, len(space)), []
    for _ in range(swarm.generations):
        state = swarm.tell(state, np.array([loss(at) for at in swarm.ask(state).tolist()], np.float32))
        history.append(np.min(np.asarray(state.best_losses)))
    return Minimum(settings(state.best_position.tolist()), state.best_loss, jnp.asarray(np.array(history)))
