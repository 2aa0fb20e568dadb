"""One-vs-rest support vector machines with the squared hinge, for many folds and costs at once.

For each class it minimises ½‖w‖² + C Σ max(0, 1 − y(x·w + b))², with b not penalised.
"""

import chex
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from scenejax.ops.products import exact_matmul

_MOST_ITERATIONS = 400


@jax.jit
def decorrelate(features: Float[Array, "n d"]) -> Float[Array, "d d"]:
    """The rotation after which centred features have orthogonal columns."""
    return jnp.linalg.eigh(exact_matmul(lax.optimization_barrier(features.T), features))[1]


@jax.jit
def squared_hinge(
    features: Float[Array, "n d"],
    signs: Float[Array, "n problems"],
    costs: Float[Array, " problems"],
    tolerance: float = 4e-3,
) -> tuple[Float[Array, "d problems"], Float[Array, " problems"]]:
    """Weights and intercepts. `signs` are 1, −1, or 0 for a row that a problem leaves out.

    The features must be centred, with orthogonal columns. The curvature of a ridge regression is then
    diagonal and bounds the hinge's, so it gives steps that are both safe and long. They stop when no
    problem's decision values move by more than `tolerance`, as a root mean square, in ten steps.
    """
    chex.assert_shape(signs, (len(features), len(costs)))
    with_ones = jnp.pad(features, [(0, 0), (0, 1)], constant_values=1)
    transposed = lax.optimization_barrier(with_ones.T)
    ridge = jnp.ones(len(transposed)).at[-1].set(0)[:, None] / (2 * costs[None])
    spread = (transposed**2).sum(1, keepdims=True)

    def one_step(_: int, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        weights, ahead, age = state
        shortfall = signs * jnp.maximum(1 - signs * exact_matmul(with_ones, ahead), 0)
        downhill = exact_matmul(transposed, shortfall) - ridge * ahead
        new = ahead + downhill / (spread + ridge)
        age = jnp.where((downhill * (new - weights)).sum(0, keepdims=True) < 0, 0, age + 1)
        return new, new + age / (age + 3) * (new - weights), age

    def ten_steps(state: tuple) -> tuple:
        before, _, done = state
        after = lax.fori_loop(0, 10, one_step, before)
        return after, jnp.sqrt((spread * (after[0] - before[0]) ** 2).sum(0).max() / len(signs)), done + 10

    zeros = jnp.zeros((len(transposed), len(costs)))
    (weights, _, _), _, _ = lax.while_loop(
        lambda state: (state[1] > tolerance) & (state[2] < _MOST_ITERATIONS),
        ten_steps,
        ((zeros, zeros, zeros[:1]), jnp.inf, 0),
    )
    return weights[:-1], weights[-1]
