"""A frozen pretrained network as a feature extractor."""

import operator
import os
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import ClassVar, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.data.remembered import remembered
from scenejax.methods.pretrained.trunks.catalog import SIGLIP, TRUNKS, Trunk
from scenejax.methods.pretrained.trunks.winograd import for_this_device
from scenejax.methods.pretrained.weights import TRUNK_VERSION, in_precision, load_weights, trunk_batch_size
from scenejax.stages.base import Info, Shape, Stage, require_images
from scenejax.stages.registry import register
from scenejax.stages.settings import require, require_known, require_one_of, require_positive, require_whole

AnyArray = TypeVar("AnyArray", Array, np.ndarray)

_MOST_LAYERS = 6


@dataclass(frozen=True)
class _Taps:
    """Every pooling of every layer on offer, for one orientation. The cache keeps all of them."""

    name: str
    size: int
    precision: str
    turns: int
    mirrored: bool

    @property
    def trunk(self) -> Trunk:
        return TRUNKS[self.name]

    @property
    def layers(self) -> range:
        return range(-1, -1 - min(len(self.trunk.blocks), _MOST_LAYERS), -1)

    @property
    def poolings(self) -> tuple[str, ...]:
        return ("mean", "max", "class") if self.trunk.has_class_token else ("mean", "max")

    def __call__(
        self, blocks: PyTree, images: Float[Array, "n h w c"]
    ) -> Float[Array, "n layers poolings width"]:
        """Narrower layers are padded with zeros."""
        return in_precision(self.precision, lambda: self._pool_all(blocks, images))

    def _pool_all(self, blocks: PyTree, images: Array) -> Array:
        oriented = jnp.rot90(images[:, :, ::-1] if self.mirrored else images, self.turns, (1, 2))
        outputs, taps = self.trunk.run(blocks, self.trunk.prepare(oriented, self.size)), []
        for layer in self.layers:
            output = outputs[layer]
            if self.trunk.has_class_token and layer < -1:
                # A few tokens of a transformer's inner layers are huge, and would be all of the mean.
                output = jax.nn.standardize(output)
            positions = self.trunk.positions(output)
            first = output[:, 0] if output.ndim == 3 else jnp.zeros_like(positions[:, 0])
            pooled = [positions.mean(1), positions.max(1), *([first] * self.trunk.has_class_token)]
            padding = outputs[-1].shape[-1] - output.shape[-1]
            taps.append(jnp.pad(jnp.stack(pooled, 1), [(0, 0), (0, 0), (0, padding)]))
        return jnp.stack(taps, 1)


@register("backbone")
class Backbone(Stage):
    """Pooled outputs of a pretrained network. They are cached on disk for each image.

    It maps `(n, h, w, c)` to `(n, features)`: each pooling of each layer, side by side.

    >>> sj.Backbone("densenet201", layers=(-1, -2), pooling="mean+max").brief
    "Backbone(name='densenet201', layers=(-1, -2), pooling='mean+max')"

    Attributes:
        name: "densenet201", "vgg16", "resnet18", "resnet50", "vit_b16", "swin_t", "dinov2_small",
            "dinov2_base" or "siglip2_base".
        layers: Which blocks to read: −1 is the last, and at most the last six are on offer.
        pooling: "mean", "max" or, for ViT and DINOv2, "class"; or several joined by "+". `None` is
            "class+mean" where there is a class token, and else "mean". SigLIP's "class" is its embedding of
            the image, which only its last layer has.
        flips: Average over the mirror image too.
        turns: Average over this many quarter turns, from 1 to 4, for images that have no up.
        weight: Scales each pooled vector to equal length, and all of them to this length, for `concat`.
            `None` leaves them as they are.
        size: The side that images are resized to.
        precision: "bfloat16" or "float32", for the operands of matrix products.
        weights: A safetensors file, or a folder with one, instead of the download.
    """

    uses_labels: ClassVar[bool] = False

    name: str = "dinov2_small"
    layers: tuple[int, ...] = (-1,)
    pooling: str | None = None
    flips: bool = False
    turns: int = 1
    weight: float | None = None
    size: int = 224
    precision: str = "bfloat16"
    weights: str | os.PathLike | None = None

    def __post_init__(self) -> None:
        require_known(str(self.name), list(TRUNKS), "backbone")
        object.__setattr__(self, "layers", tuple(np.atleast_1d(self.layers).tolist()))
        require_whole(self, "turns", most=4)
        require_whole(self, "size", least=28, most=1024)
        require_one_of(self, "precision", "bfloat16", "float32")
        require_positive(self, *(() if self.weight is None else ("weight",)))
        taps, multiple = self._views[0], TRUNKS[self.name].multiple
        require(self, "size", self.size % multiple == 0, f"a multiple of {multiple}")
        known_layers = bool(self.layers) and set(self.layers) <= set(taps.layers)
        require(self, "layers", known_layers, f"numbers from -1 to {taps.layers[-1]}")
        require(
            self, "pooling", set(self._poolings) <= set(taps.poolings), f"made of {', '.join(taps.poolings)}"
        )
        require(self, "layers", bool(self._parts), "-1 for SigLIP's class token")

    @property
    def _views(self) -> list[_Taps]:
        mirrors = (False, True) if self.flips else (False,)
        return [
            _Taps(self.name, self.size, self.precision, turn, m)
            for turn in range(self.turns)
            for m in mirrors
        ]

    @property
    def _poolings(self) -> list[str]:
        return str(self.pooling or ("class+mean" if TRUNKS[self.name].has_class_token else "mean")).split("+")

    @property
    def _parts(self) -> list[tuple[int, str]]:
        """Each layer with each pooling that it has."""
        pairs = [(layer, pooling) for layer in self.layers for pooling in self._poolings]
        return [pair for pair in pairs if self.name != SIGLIP or pair[0] == -1 or pair[1] != "class"]

    def suited_to(self, shape: Shape) -> Self:
        require_images(self, shape)
        return self

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        return {"blocks": load_weights(self.name, self.weights, self.size, self.precision)["blocks"]}, {}

    def apply(self, state: PyTree, x: Float[Array, "n h w c"]) -> Float[Array, "n features"]:
        views = [self._select(view(state["blocks"], x)) for view in self._views]
        return self._weigh(jnp.mean(jnp.stack(views), 0))

    def transform(self, state: PyTree, data: Data) -> Data:
        state = for_this_device(state)
        each = partial(remembered, data, parameters=state["blocks"], batch_size=trunk_batch_size())
        views = (
            each(view, identity=[TRUNK_VERSION, repr(view)], label=self.name, keep=self._select)
            for view in self._views
        )
        features = reduce(operator.iadd, views)
        features /= len(self._views)
        validation = None if data.validation is None else self.transform(state, data.validation)
        return replace(data, inputs=self._weigh(features), files=None, validation=validation)

    def _select(self, taps: AnyArray) -> AnyArray:
        """The chosen layers and poolings, side by side."""
        poolings, widths = self._views[0].poolings, TRUNKS[self.name].widths
        chosen = [
            taps[:, -1 - layer, poolings.index(pooling), : widths[layer]] for layer, pooling in self._parts
        ]
        return taps.__array_namespace__().concat(chosen, axis=1)

    def _weigh(self, features: AnyArray) -> AnyArray:
        if self.weight is None:
            return features
        xp, widths = features.__array_namespace__(), TRUNKS[self.name].widths
        ends = np.cumsum([widths[layer] for layer, _ in self._parts])
        parts = xp.split(features, ends[:-1], 1)
        lengths = [xp.sqrt((part * part).sum(1) * len(parts) + 1e-12) for part in parts]
        return xp.concat(
            [part * (self.weight / length)[:, None] for part, length in zip(parts, lengths, strict=True)],
            axis=1,
        )
