"""Optimisers without their learning rate, which the loop applies as a traced value."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, PyTree

_WARM_UP = 0.1
# Muon's steps are orthogonal matrices with small entries; Adam's entries are near 1.
_ADAM_BESIDE_MUON = 0.15


class Optimizer(NamedTuple):
    """`direction` gives what to subtract at rate 1; `schedule` maps progress from 0 to 1 to a factor."""

    direction: optax.GradientTransformation
    schedule: Callable[[ArrayLike], Array]


def _rise_and_fall(progress: ArrayLike) -> Array:
    return jnp.minimum(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))


def _decay(weight_decay: float) -> optax.GradientTransformation:
    return optax.add_decayed_weights(weight_decay, lambda params: jax.tree.map(lambda p: p.ndim > 1, params))


@cache
def adam(weight_decay: float = 0) -> Optimizer:
    """AdamW, with a linear warm-up and a linear fall to zero."""
    return Optimizer(optax.chain(optax.scale_by_adam(b2=0.99), _decay(weight_decay)), _rise_and_fall)


@cache
def muon(weight_decay: float, adam_layer: str) -> Optimizer:
    """Muon (Jordan et al. 2024) for all kernels but one, and Adam for the rest, on the schedule of `adam`."""

    def layouts(params: PyTree) -> PyTree:
        def layout(path: tuple, leaf: Array) -> optax.contrib.MuonDimensionNumbers | None:
            hidden = leaf.ndim == 4 and path[0].key != adam_layer
            return optax.contrib.MuonDimensionNumbers((0, 1, 2), 3) if hidden else None

        return jax.tree.map_with_path(layout, params)

    descent = optax.contrib.muon(
        1.0, beta=0.9, adam_learning_rate=_ADAM_BESIDE_MUON, muon_weight_dimension_numbers=layouts
    )
    return Optimizer(optax.chain(descent, optax.scale(-1), _decay(weight_decay)), _rise_and_fall)


@cache
def sgd(slow_layer: str) -> Optimizer:
    """The SRCNN paper's rule: momentum 0.9 at a constant rate, and a tenth of it in one layer."""
    return Optimizer(optax.chain(optax.trace(0.9), _slowed(slow_layer, 0.1)), jnp.ones_like)


@cache
def adam_with_slow_part(part: str, share: float) -> Optimizer:
    """Adam at a constant rate, of which the parameters under `part` get a share."""
    return Optimizer(optax.chain(optax.scale_by_adam(), _slowed(part, share)), jnp.ones_like)


def _slowed(part: str, share: float) -> optax.GradientTransformation:
    return optax.masked(optax.scale(share), lambda params: {name: name == part for name in params})
