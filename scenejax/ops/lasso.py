"""The fast lasso solver: FISTA on the few atoms that each signal is likely to need."""

from collections.abc import Callable
from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from scenejax.errors import InputError
from scenejax.ops.forms import uses_cpu_forms
from scenejax.ops.pieces import in_pieces
from scenejax.ops.products import exact_matmul
from scenejax.ops.thresholding import Atoms, Codes, Signals, Solution, duality_gap, fista, pull, shrink
from scenejax.runtime.batching import call_padded
from scenejax.runtime.population import on_accelerator
from scenejax.runtime.threads import in_parallel

# Signals lie along the last axis, where they fill the vector lanes.
Slots = Float[Array, "slots n"]
Members = Int[Array, "slots n"]

# For the first pass and the second: the working set's size, and the iterations of each round.
_SMALL, _LARGE = (24, (24, 24, 30, 40)), (48, (20, 30, 40, 60, 90))
_SIGNALS_AT_ONCE = 64
_STRAGGLERS_AT_ONCE = 16
_SIGNALS_PER_CALL = 2048
_LAST_PASS_TOLERANCE = 1e-4


def _refill(members: Members, values: Slots, pulls: Float[Array, "atoms n"]) -> Members:
    """Gives each slot whose value is zero to one of the atoms that are asked for most."""
    groups, low_bits = len(members) * 4 // 3, (1 << (len(pulls) - 1).bit_length()) - 1
    # With its number in a pull's lowest bits, a plain maximum finds an atom; a sort would cost far more.
    tagged = (lax.bitcast_convert_type(pulls + 1e-30, jnp.int32) & ~low_bits) | jnp.arange(len(pulls))[
        :, None
    ]
    grouped = lax.bitcast_convert_type(tagged, jnp.float32).reshape(groups, -1, pulls.shape[1])
    best = lax.bitcast_convert_type(grouped.max(1), jnp.int32)
    candidates, free = best & low_bits, values == 0
    held = ((candidates[:, None] == members[None]) & ~free[None]).any(1)
    best = jnp.where(held, candidates, best)
    ranks, turns = (best[None] > best[:, None]).sum(1), jnp.cumsum(free, 0) - 1
    return jnp.where(free, jnp.where(ranks[None] == turns[:, None], candidates[None], 0).sum(1), members)


def _descend(
    gram: Float[Array, "slots slots n"], downhill: Slots, start: Slots, threshold: Callable, iterations: Array
) -> Slots:
    def times_gram(values: Slots) -> Slots:
        # Written out, this is one fused loop; as a reduction, it is three times slower.
        return sum(gram[slot] * values[slot][None] for slot in range(len(gram)))  # type: ignore[return-value]

    target, step = downhill + times_gram(start), 1 / (jnp.abs(gram).sum(0) + 1e-20)

    def one_step(number: Array, state: tuple[Slots, Slots]) -> tuple[Slots, Slots]:
        values, ahead = state
        new = threshold(ahead + step * (target - times_gram(ahead)), step)
        return new, new + number / (number + 3) * (new - values)

    return lax.fori_loop(0, iterations, one_step, (start, start))[0]


def _solve(
    x: Signals, atoms: Atoms, gram: Array, penalty: float, nonnegative: bool, size: int, rounds: tuple
) -> tuple[Int[Array, "n slots"], Float[Array, "n slots"], Float[Array, " n"]]:
    def threshold(values: Slots, step: Slots) -> Slots:
        return shrink(values, step * penalty, nonnegative)

    def one_round(state: tuple, iterations: Array) -> tuple[tuple, None]:
        members, values, _, correlations = state
        members = _refill(members, values, pull(correlations, nonnegative))
        pairs = gram.ravel().at[members[:, None] * len(gram) + members[None]].get(mode="promise_in_bounds")
        values = _descend(pairs, jnp.take_along_axis(correlations, members, 0), values, threshold, iterations)
        residual = x - (atoms[members.T] * values.T[..., None]).sum(1)
        return (members, values, residual, exact_matmul(atoms, residual.T)), None

    first = jnp.zeros((size, len(x)), jnp.int32), jnp.zeros((size, len(x))), x, exact_matmul(atoms, x.T)
    (members, values, residual, correlations), _ = lax.scan(one_round, first, jnp.array(rounds))
    most = pull(correlations, nonnegative).max(0)
    return members.T, values.T, duality_gap(x, residual, jnp.abs(values).sum(0), most, penalty)


def _mend(solution: Solution, x: Signals, solve: Callable[..., Solution], tolerance: float) -> Solution:
    """Solves again, a few at a time, the signals whose gap is too wide."""
    # An accelerator takes as long for one signal as for thousands.
    size = _STRAGGLERS_AT_ONCE if uses_cpu_forms() else -(-len(x) // 4)
    wide, size = solution.gap > tolerance, min(size, len(x))
    [stragglers] = jnp.nonzero(wide, size=len(x), fill_value=jnp.argmax(wide))

    def some(number: Array, solution: Solution) -> Solution:
        rows = lax.dynamic_slice_in_dim(stragglers, number * size, size)
        better = solve(x[rows], start=solution.codes[rows])
        return jax.tree.map(lambda old, new: old.at[rows].set(new), solution, better)

    return lax.fori_loop(0, -(-wide.sum() // size), some, solution)


@partial(jax.jit, static_argnames="nonnegative")
def working_set(
    x: Signals, dictionary: Atoms, penalty: float, *, nonnegative: bool = False, tolerance: float = 0.01
) -> Solution:
    """Solves on 24 atoms a signal. Signals with a gap above `tolerance` get 48, and then all atoms.

    The gap is a loose bound: on SIFT descriptors the objective ends about 0.01% above the optimum.
    """
    chex.assert_shape([x, dictionary], (None, x.shape[-1]))
    count = len(dictionary)
    dense = partial(fista, dictionary=dictionary, penalty=penalty, nonnegative=nonnegative)
    dense = partial(dense, tolerance=jnp.minimum(tolerance, _LAST_PASS_TOLERANCE))
    if count <= _LARGE[0]:
        return dense(x)
    atoms = jnp.pad(dictionary, [(0, -count % 64), (0, 0)])
    gram = exact_matmul(atoms, atoms.T)

    def on_few(plan: tuple[int, tuple], x: Signals, start: Codes | None = None) -> Solution:
        members, values, gap = in_pieces(
            lambda some: _solve(some, atoms, gram, penalty, nonnegative, *plan), x, _SIGNALS_AT_ONCE
        )
        codes = jnp.zeros((len(x), count)).at[jnp.arange(len(x))[:, None], members].add(values, mode="drop")
        return Solution(codes, gap)

    return _mend(_mend(on_few(_SMALL, x), x, partial(on_few, _LARGE), tolerance), x, dense, tolerance)


def sparse_code(x: ArrayLike, dictionary: ArrayLike, penalty: float, *, nonnegative: bool = False) -> Codes:
    """The `(n, atoms)` codes c that minimise ½‖x − cD‖² + penalty·‖c‖₁, for `(n, d)` x and `(atoms, d)` D.

    >>> print(sparse_code(jnp.array([[1.0, -0.1]]), jnp.eye(2), 0.25).round(2))
    [[0.75 0.  ]]
    """
    x, dictionary = jnp.asarray(x, jnp.float32), jnp.asarray(dictionary, jnp.float32)
    if x.ndim != 2 or dictionary.ndim != 2 or x.shape[1] != dictionary.shape[1]:
        raise InputError(f"Got signals {x.shape} and atoms {dictionary.shape}; give (n, d) and (atoms, d).")
    if not isinstance(penalty, jax.core.Tracer) and not penalty > 0:
        raise InputError(f"The penalty is {penalty}; it must be above 0.")

    def solve(signals: ArrayLike) -> Codes:
        return working_set(signals, dictionary, penalty, nonnegative=nonnegative).codes

    if not len(x):
        return jnp.zeros((0, len(dictionary)))
    is_traced = any(isinstance(value, jax.core.Tracer) for value in (x, dictionary, penalty))
    if is_traced or len(x) <= _SIGNALS_PER_CALL or on_accelerator():
        return solve(x)
    # One program keeps one core busy, so large inputs go as several calls side by side.
    pieces = np.split(np.asarray(x), range(_SIGNALS_PER_CALL, len(x), _SIGNALS_PER_CALL))
    return jnp.concatenate(in_parallel(lambda rows: call_padded(solve, rows, _SIGNALS_PER_CALL), pieces))
