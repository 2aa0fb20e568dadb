"""Particle swarms on the unit cube, as pure `init`, `ask` and `tell`. They minimise a loss."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from scenejax.errors import InputError
from scenejax.swarm.surrogate import Memory, empty_memory, lower_confidence_bound

Positions = Float[Array, "particles dimensions"]
Losses = Float[ArrayLike, " particles"]

_MOST_REMEMBERED = 256
_SCREENED_MOVES, _SCATTER = 64, 0.2
_ELITE, _KICKED, _KICK = 0.15, 0.15, 0.5


class SwarmState(NamedTuple):
    """Where the particles are, and the best that each has seen. A loss of infinity means none yet."""

    key: PRNGKeyArray
    generation: Int[Array, ""]
    positions: Positions
    velocities: Positions
    best_positions: Positions
    best_losses: Float[Array, " particles"]
    memory: Any = None

    @property
    def best_position(self) -> Float[Array, " dimensions"]:
        return self.best_positions[self.best_losses.argmin()]

    @property
    def best_loss(self) -> Float[Array, ""]:
        return self.best_losses.min()


def _uniform(key: PRNGKeyArray, shape: tuple[int, ...], low: float = 0, high: float = 1) -> Array:
    """Drawn as one flat array. Fused into its many uses, the generator takes far longer to compile."""
    draws = jax.random.uniform(key, (math.prod(shape),), minval=low, maxval=high)
    return jax.lax.optimization_barrier(draws).reshape(shape)


def _worst_if_not_finite(losses: Losses) -> Float[Array, " particles"]:
    return jnp.where(jnp.isfinite(losses), losses, jnp.inf).astype(jnp.float32)


@dataclass(frozen=True)
class Swarm:
    """What all rules share. A rule is its `move`.

    Attributes:
        particles: Positions in a generation.
        generations: The length T of the schedules.
        max_speed: The most that a particle moves along one dimension in a generation.
    """

    particles: int = 40
    generations: int = 7
    max_speed: float = 0.3

    def __post_init__(self) -> None:
        if min(self.particles, self.generations) < 1 or self.max_speed <= 0:
            raise InputError(f"{self} needs at least one particle and one generation, and a speed above 0.")

    @partial(jax.jit, static_argnums=(0, 2))
    def init(
        self, key: PRNGKeyArray, dimensions: int, starts: Float[ArrayLike, "m dimensions"] | None = None
    ) -> SwarmState:
        """Random positions, of which the first ones are `starts`."""
        key, position_key, velocity_key = jax.random.split(key, 3)
        shape = (self.particles, dimensions)
        positions = _uniform(position_key, shape)
        if starts is not None:
            first = jnp.asarray(starts)[: self.particles]
            positions = positions.at[: len(first)].set(first)
        velocities = _uniform(velocity_key, shape, -self.max_speed, self.max_speed)
        none_yet = jnp.full(self.particles, jnp.inf, jnp.float32)
        return SwarmState(
            key, jnp.int32(0), positions, velocities, positions, none_yet, self.memory(dimensions)
        )

    def memory(self, dimensions: int) -> Memory | None:
        """Empty room for past scores, if the rule reads them."""
        return None

    def ask(self, state: SwarmState) -> Positions:
        """The positions to score next."""
        return state.positions

    @partial(jax.jit, static_argnums=0)
    def tell(self, state: SwarmState, losses: Losses) -> SwarmState:
        """Takes the losses of the positions asked for, and moves. NaN and ±infinity count as the worst."""
        losses = _worst_if_not_finite(losses)
        improved = (losses < state.best_losses) | jnp.isinf(state.best_losses)
        key, move_key = jax.random.split(state.key)
        state = state._replace(
            best_positions=jnp.where(improved[:, None], state.positions, state.best_positions),
            best_losses=jnp.minimum(losses, state.best_losses),
            memory=state.memory and state.memory.added(state.positions, losses),
        )
        positions, velocities = self.move(move_key, state)
        return state._replace(
            key=key, generation=state.generation + 1, positions=positions, velocities=velocities
        )

    def rescore(self, state: SwarmState, losses: Losses) -> SwarmState:
        """Replaces the losses of `best_positions`, after the objective has changed."""
        losses, memory = _worst_if_not_finite(losses), self.memory(state.positions.shape[1])
        return state._replace(
            best_losses=losses, memory=memory and memory.added(state.best_positions, losses)
        )

    def move(self, key: PRNGKeyArray, state: SwarmState) -> tuple[Positions, Positions]:
        """The next positions and velocities."""
        raise NotImplementedError


@dataclass(frozen=True)
class RandomSearch(Swarm):
    """Fresh uniform positions in each generation."""

    def move(self, key: PRNGKeyArray, state: SwarmState) -> tuple[Positions, Positions]:
        return _uniform(key, state.positions.shape), state.velocities


@dataclass(frozen=True)
class PSO(Swarm):
    """v ← ωv + c₁r₁(own best − x) + c₂r₂(swarm's best − x), with the constants of Clerc and Kennedy."""

    def coefficients(self, generation: Array | int) -> tuple[ArrayLike, ArrayLike, ArrayLike]:
        """The inertia ω, the cognitive factor c₁ and the social factor c₂."""
        return 0.7298, 1.49618, 1.49618

    def move(self, key: PRNGKeyArray, state: SwarmState) -> tuple[Positions, Positions]:
        inertia, cognitive, social = self.coefficients(state.generation)
        own, shared = _uniform(key, (2, *state.positions.shape))
        # While every loss has been NaN there is no best to approach.
        leader = jnp.where(jnp.isfinite(state.best_loss), state.best_position[None], own)
        return self._fly(
            state,
            inertia * state.velocities
            + cognitive * own * (state.best_positions - state.positions)
            + social * shared * (leader - state.positions),
        )

    def _fly(self, state: SwarmState, wanted: Positions) -> tuple[Positions, Positions]:
        moved = state.positions + (velocities := wanted.clip(-self.max_speed, self.max_speed))
        # A particle bounces off a wall; one that kept pushing would stick there.
        return moved.clip(0, 1), jnp.where((moved < 0) | (moved > 1), -0.5 * velocities, velocities)


@dataclass(frozen=True)
class ElitePSO(PSO):
    """PSO for cheap objectives, and the default of `minimize`. Each particle follows one of the best few.

    They are the best 15% at first, and only the best at the end, so the swarm does not settle in the first
    valley. Some particles also get a kick along the line between two others' bests, as in differential
    evolution, which helps in valleys that do not follow an axis.

    >>> best = sj.swarm.minimize(key, lambda at: abs(at["x"] - 1), {"x": sj.Real(-5, 5)}, ElitePSO(20, 40))
    >>> print(best.settings["x"].round(2))
    1.0
    """

    def coefficients(self, generation: Array | int) -> tuple[ArrayLike, ArrayLike, ArrayLike]:
        return 0.65 - 0.2 * jnp.minimum(generation / self.generations, 1), 1.0, 1.6

    def move(self, key: PRNGKeyArray, state: SwarmState) -> tuple[Positions, Positions]:
        inertia, cognitive, social = self.coefficients(state.generation)
        (pull_key, pick_key), bests = jax.random.split(key), state.best_positions
        own, shared = _uniform(pull_key, (2, *bests.shape))
        rank, one, other, chance = _uniform(pick_key, (4, self.particles))
        most = math.ceil(_ELITE * self.particles)
        elite = most * jnp.maximum(1 - state.generation / self.generations, 0)
        leaders = jax.lax.top_k(-state.best_losses, most)[1][(rank * elite).astype(int)]
        leader = jnp.where(jnp.isfinite(state.best_loss), bests[leaders], own)
        line = bests[(one * self.particles).astype(int)] - bests[(other * self.particles).astype(int)]
        pulls = cognitive * own * (bests - state.positions) + social * shared * (leader - state.positions)
        return self._fly(
            state, inertia * state.velocities + pulls + _KICK * (chance < _KICKED)[:, None] * line
        )


@dataclass(frozen=True)
class MPSO(PSO):
    """PSO with the MPSO paper's schedules over the generations t = 0 … T.

    c₁ falls from 2.5 to 0.5 and c₂ rises from 0.5 to 2.5. ω is 0.9 while t < 0.2 T, and then
    1 / (1 + exp((10 t − 2 T) / T)).

    >>> swarm = MPSO(particles=20, generations=30)
    >>> state = swarm.init(jax.random.key(0), 2)
    >>> for _ in range(30):
    ...     state = swarm.tell(state, ((swarm.ask(state) - 0.25) ** 2).sum(1))
    >>> print(state.best_position.round(2))
    [0.25 0.25]
    """

    def coefficients(self, generation: Array | int) -> tuple[ArrayLike, ArrayLike, ArrayLike]:
        progress = jnp.minimum(generation / self.generations, 1)
        inertia = jnp.where(5 * generation < self.generations, 0.9, jax.nn.sigmoid(2 - 10 * progress))
        return inertia, 2.5 - 2 * progress, 0.5 + 2 * progress


@dataclass(frozen=True)
class ScreenedMPSO(MPSO):
    """MPSO for costly objectives. Each particle draws 64 moves, and makes the most promising one.

    The moves have some scatter, and are judged by a Gaussian process over the last 256 scores.

    >>> space = {"x": sj.Real(-5, 5)}
    >>> best = sj.swarm.minimize(key, lambda at: abs(at["x"] - 1), space, ScreenedMPSO(6, 7))
    >>> print(best.settings["x"].round())
    1.0
    """

    def memory(self, dimensions: int) -> Memory:
        return empty_memory(min(self.particles * self.generations, _MOST_REMEMBERED), dimensions)

    def move(self, key: PRNGKeyArray, state: SwarmState) -> tuple[Positions, Positions]:
        bound = lower_confidence_bound(state.memory)

        def one_move(key: PRNGKeyArray) -> tuple[Positions, Losses]:
            move_key, scatter_key = jax.random.split(key)
            plain, _ = MPSO.move(self, move_key, state)
            moved = (plain + _SCATTER * jax.random.normal(scatter_key, plain.shape)).clip(0, 1)
            return moved, bound(moved)

        moves, hopes = jax.lax.map(one_move, jax.random.split(key, _SCREENED_MOVES))
        positions = moves[hopes.argmin(0), jnp.arange(self.particles)]
        return positions, (positions - state.positions).clip(-self.max_speed, self.max_speed)


RULES: dict[str, type[Swarm]] = {"mpso": MPSO, "screened": ScreenedMPSO, "pso": PSO, "random": RandomSearch}
