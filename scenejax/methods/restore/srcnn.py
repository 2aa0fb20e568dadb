"""The MPSO paper's restorer."""

import os
from functools import partial
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.methods.restore.network import SRCNNNet
from scenejax.methods.restore.super_resolution import Pairs, SuperResolver
from scenejax.methods.restore.tiles import filter_in_tiles
from scenejax.ops.augment import crop_patches
from scenejax.ops.pixels import from_uint8, luminance, with_luminance
from scenejax.stages.base import Cost, Shape
from scenejax.stages.registry import register
from scenejax.stages.settings import require, require_one_of, require_positive, require_whole
from scenejax.stages.trained import Trained
from scenejax.training import loop, optimizers
from scenejax.training.weights import variable_shapes

_PATCH = 24
_MOST_PIXELS = 2**26
_ACTIVATION_COST = 60


@register("srcnn")
class SRCNN(SuperResolver, Trained):
    """Three convolutions (Dong et al. 2014), trained to undo a loss of resolution.

    The luminance y becomes y + W₃ ∗ ReLU(W₂ ∗ ReLU(W₁ ∗ y)), with a bias in each layer. The shape is kept.

    >>> stage = sj.SRCNN(steps=20, count1=8, count2=8)
    >>> stage.apply(stage.fit(key, train)[0], images).shape
    (4, 32, 32, 1)

    Attributes:
        scale: How much resolution its own training pairs lose.
        photos: Sharp photos to learn from, instead of the data: a folder, or a named set such as "t91".
        steps: Training steps.
        learning_rate: The peak rate. With "sgd" it is constant, and the paper's value is 1e-4.
        size1, size2, size3: The three filter sizes.
        count1, count2: The two filter counts.
        batch_size: Patches in a step.
        residual: Learn the difference from the input.
        optimizer: "adam"; "muon", which wants about three times the rate; or "sgd" for the paper's rule.
        damping: The share of its mean that each first filter loses. Brightness dwarfs detail, so 0.9 trains
            much faster.
    """

    paddable: ClassVar[tuple[str, ...]] = ("size1", "size2", "size3", "count1", "count2")

    steps: int = 1500
    learning_rate: float = 3e-3
    size1: int = 9
    size2: int = 1
    size3: int = 5
    count1: int = 64
    count2: int = 32
    batch_size: int = 16
    residual: bool = True
    optimizer: str = "adam"
    damping: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole(self, "steps", least=0)
        require_whole(self, "size1", "size2", "size3", most=31, odd=True)
        require_whole(self, "count1", "count2", "batch_size", most=4096)
        require_positive(self, "learning_rate")
        require_one_of(self, "optimizer", "adam", "muon", "sgd")
        require(self, "damping", 0 <= self.damping <= 1, "from 0 to 1")

    @property
    def net(self) -> SRCNNNet:
        return SRCNNNet(
            (self.size1, self.size2, self.size3), (self.count1, self.count2), self.residual, self.damping
        )

    @property
    def _optimizer(self) -> optimizers.Optimizer:
        if self.optimizer == "muon":
            return optimizers.muon(0, adam_layer="output")
        return optimizers.adam() if self.optimizer == "adam" else optimizers.sgd(slow_layer="output")

    def examples(self, data: Data) -> Pairs:
        return self.pairs(data, _MOST_PIXELS)

    def variable_shapes(self, data: Data) -> PyTree:
        side = 2 * self.net.margin + 1
        return variable_shapes(self.net, (side, side, 1))

    def start(self, key: PRNGKeyArray, variables: PyTree, mask: PyTree) -> loop.TrainState:
        return loop.start(key, variables, mask, self._optimizer, self.steps, self.learning_rate)

    def advance(self, state: loop.TrainState, examples: Pairs, steps: int) -> loop.TrainState:
        poor, sharp = (jnp.asarray(side) for side in examples)
        margin, room = self.net.margin, np.maximum(np.array(poor.shape[1:3]) - _PATCH + 1, 1)

        def loss(variables: PyTree, key: PRNGKeyArray, rows: Array) -> tuple[Array, loop.Aux]:
            corners = jax.random.randint(key, (len(rows), 2), 0, room[None])
            inputs = from_uint8(crop_patches(poor, rows, corners - margin, _PATCH + 2 * margin))
            targets = from_uint8(crop_patches(sharp, rows, corners, _PATCH))
            error = ((self.net.apply(variables, inputs) - targets) ** 2).mean()
            return error, loop.Aux({}, -10 * jnp.log10(error + 1e-8))

        return loop.advance(state, loss, self._optimizer, len(poor), self.batch_size, steps)

    def apply(self, state: PyTree, x: Float[Array, "n h w c"]) -> Float[Array, "n h w c"]:
        return with_luminance(
            x, filter_in_tiles(partial(self.net.apply, state), luminance(x), self.net.margin)
        )

    def unrounded(self, state: PyTree, x: Float[Array, "n h w c"]) -> Float[Array, "n h w c"]:
        """`apply` without rounding or tiles, for gradients to pass through."""
        luma, edge = luminance(x), (self.net.margin,) * 2
        return x + self.net.apply(state, jnp.pad(luma, [(0, 0), edge, edge, (0, 0)], "edge")) - luma

    def _pixel_cost(self) -> float:
        products = self.size1**2 * self.count1 + (self.size2**2 * self.count1 + self.size3**2) * self.count2
        return 2 * products + _ACTIVATION_COST * (self.count1 + self.count2 + self.size3**2)

    def step_cost(self, shape: Shape) -> float:
        return 3 * self.batch_size * (_PATCH + self.size2 + self.size3 - 2) ** 2 * self._pixel_cost()

    def step_bytes(self, shape: Shape) -> float:
        return 16 * self.batch_size * (_PATCH + self.size2 + self.size3) ** 2 * (self.count1 + self.count2)

    def cost(self, shape: Shape, count: int) -> Cost:
        return Cost(self.steps * self.step_cost(shape), shape[0] * shape[1] * self._pixel_cost())


def quick_srcnn(steps: int, scale: float = 3, photos: str | os.PathLike | None = None) -> SRCNN:
    """The 9-1-5 network, with the training that gains most in a given time."""
    return SRCNN(steps=steps, learning_rate=8e-3, optimizer="muon", damping=0.9, scale=scale, photos=photos)
