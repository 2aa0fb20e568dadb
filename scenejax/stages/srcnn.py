"""The MPSO paper's restorer."""

import os
from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree, UInt8

from scenejax.data.dataset import Data
from scenejax.data.rows import Mapped
from scenejax.data.sources import LowerResolution, degrade, photo_tiles
from scenejax.nets.srcnn import SRCNNNet
from scenejax.nets.weights import variable_shapes
from scenejax.ops.augment import crop_patches
from scenejax.ops.pixels import from_uint8, luminance, quantize
from scenejax.ops.strips import filter_in_strips
from scenejax.stages.base import Cost, Shape, require_images
from scenejax.stages.checks import require, require_one_of, require_positive, require_whole
from scenejax.stages.fidelity import mean_psnr
from scenejax.stages.registry import register
from scenejax.stages.trained import Trained
from scenejax.training import loop, optimizers

_PATCH = 24
_PHOTO_TILE = 72
# Training reads far fewer pixels than this, so more images would add nothing.
_MOST_PIXELS = 2**25
_SCORED_PIXELS = 2**22
_ACTIVATION_COST = 60


class _Pairs(NamedTuple):
    poor: UInt8[np.ndarray, "n h w 1"]
    sharp: UInt8[np.ndarray, "n h w 1"]


@register("srcnn")
class SRCNN(Trained):
    """Sharpens the luminance of grey or colour images. It keeps their size, and never degrades them.

    It learns from `photos` if given; else from the sharp originals of data that `sj.data.degrade` made;
    else from the training images and copies of them degraded by `scale`.

    Attributes:
        steps: Training steps.
        learning_rate: The peak rate. With "sgd" it is constant, and the paper's value is 1e-4.
        size1, size2, size3: The three filter sizes.
        count1, count2: The two filter counts.
        scale: How much resolution its own training pairs lose.
        photos: A folder of sharp photos.
        batch_size: Patches in a step.
        residual: Learn the difference from the input.
        optimizer: "adam", or "sgd" for the paper's rule.
    """

    makes_images: ClassVar[bool] = True
    uses_labels: ClassVar[bool] = False
    paddable: ClassVar[tuple[str, ...]] = ("size1", "size2", "size3", "count1", "count2")

    steps: int = 1500
    learning_rate: float = 3e-3
    size1: int = 9
    size2: int = 1
    size3: int = 5
    count1: int = 64
    count2: int = 32
    scale: float = 3
    photos: str | os.PathLike | None = None
    batch_size: int = 16
    residual: bool = True
    optimizer: str = "adam"

    def __post_init__(self) -> None:
        require_whole(self, "steps", least=0)
        require_whole(self, "size1", "size2", "size3", most=31, odd=True)
        require_whole(self, "count1", "count2", "batch_size", most=4096)
        require_positive(self, "learning_rate", "scale")
        require(self, "scale", 1 < self.scale <= 8, "above 1 and at most 8")
        require_one_of(self, "optimizer", "adam", "sgd")

    @property
    def net(self) -> SRCNNNet:
        return SRCNNNet((self.size1, self.size2, self.size3), (self.count1, self.count2), self.residual)

    @property
    def _optimizer(self) -> optimizers.Optimizer:
        return optimizers.adam() if self.optimizer == "adam" else optimizers.sgd(slow_layer="output")

    def suited_to(self, shape: Shape) -> Self:
        require_images(self, shape)
        return self

    def with_targets(self, data: Data, pixels: int = _SCORED_PIXELS) -> Data:
        """About `pixels` of the data as poor inputs with sharp targets, degrading it if it has none."""
        some = replace(data, validation=None).sample(max(pixels // (data.shape[0] * data.shape[1]), 1))
        return some if some.sharp is not None else degrade(some, self.scale)

    def examples(self, data: Data) -> _Pairs:
        if self.photos:
            sharp = photo_tiles(self.photos, _PHOTO_TILE, _MOST_PIXELS // _PHOTO_TILE**2)
            return _Pairs(Mapped(sharp, LowerResolution(self.scale), (), True)[np.arange(len(sharp))], sharp)
        paired = self.with_targets(data, _MOST_PIXELS)
        sides = paired, paired.originals()
        return _Pairs(*(side.map(luminance, images=True).stored() for side in sides))

    def variable_shapes(self, data: Data) -> PyTree:
        side = 2 * self.net.margin + 1
        return variable_shapes(self.net, (side, side, 1))

    def start(self, key: PRNGKeyArray, variables: PyTree, mask: PyTree) -> loop.TrainState:
        return loop.start(key, variables, mask, self._optimizer, self.steps, self.learning_rate)

    def advance(self, state: loop.TrainState, examples: _Pairs, steps: int) -> loop.TrainState:
        poor, sharp = (jnp.asarray(side) for side in examples)
        margin, room = self.net.margin, np.maximum(np.array(poor.shape[1:3]) - _PATCH + 1, 1)

        def loss(variables: PyTree, key: PRNGKeyArray, rows: Array) -> tuple[Array, loop.Lesson]:
            corners = jax.random.randint(key, (len(rows), 2), 0, room[None])
            inputs = from_uint8(crop_patches(poor, rows, corners - margin, _PATCH + 2 * margin))
            targets = from_uint8(crop_patches(sharp, rows, corners, _PATCH))
            error = ((self.net.apply(variables, inputs) - targets) ** 2).mean()
            return error, loop.Lesson({}, -10 * jnp.log10(error + 1e-8))

        return loop.advance(state, loss, self._optimizer, len(poor), self.batch_size, steps)

    def apply(self, state: PyTree, x: Float[Array, "n h w c"]) -> Float[Array, "n h w c"]:
        luma = luminance(x)
        restored = filter_in_strips(partial(self.net.apply, state), luma, self.net.margin)
        # Adding the same amount to red, green and blue changes the luma and leaves the chroma.
        return quantize(x + (restored - luma))

    def score(self, state: PyTree, data: Data) -> float:
        """The mean PSNR of the luminance, in dB."""
        return mean_psnr(self.transform(state, self.with_targets(data)))

    def _pixel_cost(self) -> float:
        products = self.size1**2 * self.count1 + (self.size2**2 * self.count1 + self.size3**2) * self.count2
        return 2 * products + _ACTIVATION_COST * (self.count1 + self.count2 + self.size3**2)

    def step_cost(self, shape: Shape) -> float:
        return 3 * self.batch_size * (_PATCH + self.size2 + self.size3 - 2) ** 2 * self._pixel_cost()

    def cost(self, shape: Shape, count: int) -> Cost:
        return Cost(self.steps * self.step_cost(shape), shape[0] * shape[1] * self._pixel_cost())
