"""The MPSO paper's feature extractor."""

import dataclasses
from itertools import pairwise
from typing import ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray, PyTree, Shaped, UInt8

from scenejax.data.dataset import Data
from scenejax.data.task import Task
from scenejax.methods.dcnn.network import DCNNNet
from scenejax.ops.augment import enlarge_crops, fixed_boxes, mixup, random_tone, random_view
from scenejax.ops.pixels import from_uint8, standardize
from scenejax.stages.base import Cost, Shape, require_images
from scenejax.stages.registry import register
from scenejax.stages.settings import require, require_one_of, require_positive, require_whole
from scenejax.stages.simple import Shrink
from scenejax.stages.trained import Trained
from scenejax.training import loop, optimizers
from scenejax.training.weights import variable_shapes

_LABEL_SMOOTHING = 0.1
# Pooling, normalising and their gradients cost a CPU about this many operations for each activation.
_ACTIVATION_COST = 100


class _Examples(NamedTuple):
    images: UInt8[np.ndarray, "n h w c"]
    truth: Shaped[np.ndarray, "n ..."]
    task: Task


@register("dcnn")
class DCNN(Trained):
    """A small convolutional network, trained with a softmax head that the next stage replaces.

    A block is ReLU(norm(pool(conv(x)))). The features are the last map's means over the whole and over each
    quarter, so it maps `(n, h, w, c)` to `(n, 5 × the last width)`.

    >>> stage = sj.DCNN(depth=2, width=8, steps=0, views=1)
    >>> stage.apply(stage.fit(key, train)[0], images).shape
    (4, 80)

    Attributes:
        steps: The most training steps.
        learning_rate: The peak of a schedule that rises for a tenth of the steps, then falls to zero.
        depth: Blocks of convolution and pooling. It is lowered if the image is too small for it.
        stride: The first block's stride.
        kernel: The first block's kernel size. The others are 3 × 3.
        width: The first block's number of kernels, which doubles from block to block.
        max_width: Where the doubling stops.
        size: Larger images are shrunk to this first.
        batch_size: Images in a step.
        threshold: Stop when the training accuracy reaches this. The paper has 0.7; 1 trains to the end.
        optimizer: "muon" or "adam". Adam wants about a quarter of Muon's learning rate.
        weight_decay: Decoupled, as in AdamW.
        zoom: Training sees random crops whose sides are at least this share of the image.
        tone: How far training bends each image's tone curve.
        mixup: The largest share of another image that training blends in.
        mirror: An image and its mirror image have the same class.
        views: Features are the mean over this many views, up to 12: the whole image, its centre and its
            corners, each also mirrored. A search's trials use one.
    """

    traced: ClassVar[tuple[str, ...]] = ("steps", "learning_rate", "threshold")
    paddable: ClassVar[tuple[str, ...]] = ("kernel", "width")

    steps: int = 2000
    learning_rate: float = 0.02
    depth: int = 4
    stride: int = 2
    kernel: int = 5
    width: int = 32
    max_width: int = 256
    size: int = 128
    batch_size: int = 25
    threshold: float = 1.0
    optimizer: str = "muon"
    weight_decay: float = 0.1
    zoom: float = 0.55
    tone: float = 0.8
    mixup: float = 0.5
    mirror: bool = True
    views: int = 12

    def __post_init__(self) -> None:
        require_whole(self, "steps", least=0)
        require_whole(self, "depth", "stride", most=16)
        require_whole(self, "width", "max_width", "batch_size", most=4096)
        require_whole(self, "kernel", most=31, odd=True)
        require_whole(self, "size", least=8)
        require_whole(self, "views", most=12)
        require_positive(self, "learning_rate", "threshold", "zoom")
        for name in ("threshold", "zoom", "tone", "mixup", "weight_decay"):
            require(self, name, 0 <= getattr(self, name) <= 1, "from 0 to 1")
        require_one_of(self, "optimizer", "muon", "adam")

    @property
    def front(self) -> Shrink:
        return Shrink(self.size)

    @property
    def net(self) -> DCNNNet:
        widths = tuple(min(self.width << block, self.max_width) for block in range(self.depth))
        return DCNNNet(widths, self.kernel, self.stride)

    @property
    def _optimizer(self) -> optimizers.Optimizer:
        if self.optimizer == "adam":
            return optimizers.adam(self.weight_decay)
        return optimizers.muon(self.weight_decay, adam_layer="conv0")

    def suited_to(self, shape: Shape) -> Self:
        require_images(self, shape)
        side = min(self.front.output_shape(shape)[:2])
        stride = min(self.stride, side // 2)
        poolings = (-(-side // stride)).bit_length() - 1
        return dataclasses.replace(self, stride=stride, depth=min(self.depth, poolings))

    def for_trial(self, steps: int) -> Self:
        return dataclasses.replace(self, steps=steps, views=1)

    def examples(self, data: Data) -> _Examples:
        by_class = np.argsort(data.labels, kind="stable")
        return _Examples(self.front.transform({}, data).stored(by_class), data.truth[by_class], data.task)

    def variable_shapes(self, data: Data) -> PyTree:
        return variable_shapes(self.net, self.front.output_shape(data.shape), classes=len(data.classes))

    def start(self, key: PRNGKeyArray, variables: PyTree, mask: PyTree) -> loop.TrainState:
        target = self.threshold if self.threshold < 1 else np.inf
        return loop.start(key, variables, mask, self._optimizer, self.steps, self.learning_rate, target)

    def advance(self, state: loop.TrainState, examples: _Examples, steps: int) -> loop.TrainState:
        classes, task = state.variables["params"]["softmax"].shape[-1], examples.task

        def loss(variables: PyTree, key: PRNGKeyArray, rows: Array) -> tuple[Array, loop.Aux]:
            images, exact = (
                jnp.asarray(examples.images)[rows],
                task.targets(jnp.asarray(examples.truth)[rows], classes),
            )
            tone_key, view_key, mixup_key = jax.random.split(key, 3)
            toned = random_tone(tone_key, from_uint8(images), self.tone)
            views = standardize(random_view(view_key, toned, self.zoom, self.mirror))
            views, targets = mixup(mixup_key, views, optax.smooth_labels(exact, _LABEL_SMOOTHING), self.mixup)
            logits, statistics = self.net.apply(variables, views, classes, mutable="batch_stats")
            return task.loss(logits, targets).mean(), loop.Aux(statistics, task.metric(logits, exact).mean())

        return loop.advance(state, loss, self._optimizer, len(examples.truth), self.batch_size, steps)

    def apply(self, state: PyTree, x: Float[Array, "n h w c"]) -> Float[Array, "n features"]:
        net, small = self.suited_to(x.shape[1:]).net, self.front.apply({}, x)
        if self.views == 1:
            return net.apply(state, standardize(small))

        def features(box: Float[Array, "2 2"]) -> Array:
            return net.apply(state, standardize(enlarge_crops(small, jnp.broadcast_to(box, (len(x), 2, 2)))))

        return jax.lax.map(features, fixed_boxes((1 + self.zoom) / 2, self.mirror)[: self.views]).mean(0)

    def _forward_cost(self, shape: Shape) -> float:
        height, width, channels = self.front.output_shape(shape)
        pixels, taps, total = height * width / self.stride**2, self.kernel**2, 0.0
        for kernels in self.suited_to(shape).net.widths:
            total += pixels * kernels * (2 * taps * channels + _ACTIVATION_COST)
            pixels, taps, channels = pixels / 4, 9, kernels
        return total

    def step_cost(self, shape: Shape) -> float:
        widths = self.suited_to(shape).net.widths
        newton_schulz = sum(10 * b * b * (18 * a + b) for a, b in pairwise(widths))
        return 3 * self.batch_size * self._forward_cost(shape) + newton_schulz * (self.optimizer == "muon")

    def step_bytes(self, shape: Shape) -> float:
        height, width, channels = self.front.output_shape(shape)
        widths = self.suited_to(shape).net.widths
        maps = channels + sum(kernels / 4**block for block, kernels in enumerate(widths)) / self.stride**2
        weights = sum(9 * a * b for a, b in pairwise(widths))
        return 16 * (self.batch_size * height * width * maps + 2 * weights)

    def cost(self, shape: Shape, count: int) -> Cost:
        return Cost(self.steps * self.step_cost(shape), self.views * self._forward_cost(shape))
