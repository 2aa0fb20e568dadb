"""The fusion paper's model: its settings, and how it labels images."""

import os
from dataclasses import dataclass, field, replace
from typing import Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.data.rows import Mapped
from scenejax.methods.pretrained.backbone import Backbone
from scenejax.methods.pretrained.fusion.network import FusedTrunks, FusionHead
from scenejax.methods.pretrained.trunks.catalog import TRUNKS
from scenejax.methods.pretrained.trunks.winograd import for_this_device
from scenejax.methods.pretrained.weights import trunk_batch_size
from scenejax.stages.base import Info, Shape, Stage, require_images
from scenejax.stages.head import Head
from scenejax.stages.settings import require, require_one_of, require_positive, require_whole


@dataclass(frozen=True)
class FusionModel(Head):
    """All of `Fusion` but its training. That class explains the settings."""

    backbones: tuple[str, ...] = ("densenet201", "vgg16")
    mode: str = "pool"
    hidden: int = 1024
    dropout: float = 0.5
    l2: float = 1e-4
    learning_rate: float = 1e-3
    thawed_share: float = 0.1
    head_epochs: int = 5
    thaw: int | None = 1
    thaw_every: int = 2
    epochs: int = 15
    plateau: int = 3
    patience: int = 10
    final_epochs: int = 3
    views: int = 4
    flips: bool = True
    rotation: float = 20
    upside_down: bool = False
    batch_size: int = 32
    size: int = 224
    precision: str = "bfloat16"
    weights: str | os.PathLike | None = None
    inverse_temperature: float | None = None
    checkpoints: str | os.PathLike | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        names = (self.backbones,) if isinstance(self.backbones, str) else tuple(self.backbones)
        object.__setattr__(self, "backbones", names)
        require(self, "backbones", bool(names), "at least one name")
        for name in names:
            Backbone(name, size=self.size, precision=self.precision)
        require_one_of(self, "mode", "pool", "flatten")
        require_whole(self, "hidden", "thaw_every", "epochs", "plateau", "patience", "batch_size")
        require_whole(
            self, "head_epochs", "final_epochs", "views", *(() if self.thaw is None else ("thaw",)), least=0
        )
        require_positive(self, "learning_rate", "thawed_share")
        for name in ("dropout", "l2"):
            require(self, name, 0 <= getattr(self, name) < 1, "at least 0 and below 1")

    @property
    def trunks(self) -> FusedTrunks:
        return FusedTrunks(tuple(TRUNKS[name] for name in self.backbones), self.mode == "flatten")

    def dense_layers(self, classes: int) -> FusionHead:
        return FusionHead(self.hidden, classes, self.dropout)

    def suited_to(self, shape: Shape) -> Self:
        require_images(self, shape)
        return self

    def settled(self, info: Info) -> Self:
        return replace(self, inverse_temperature=info["inverse_temperature"])

    def logits(
        self, weights: PyTree, inputs: list[Array], key: PRNGKeyArray | None = None
    ) -> Float[Array, "n classes"]:
        """From what enters the blocks in `weights["trunks"]`, which may be only the last ones."""
        features = self.trunks.joined(weights["trunks"], inputs, weights["standard"])
        return self.after_features(weights, features, key)

    def apply(self, state: PyTree, x: Float[Array, "n h w c"]) -> Float[Array, "n classes"]:
        return self.after_features(state, self.features(state, x))

    def features(self, state: PyTree, x: Float[Array, "n h w c"]) -> Float[Array, "n features"]:
        def of_view(flips: Array) -> Array:
            viewed = jnp.where(flips[0], x[:, ::-1], x)
            viewed = jnp.where(flips[1], viewed[:, :, ::-1], viewed)
            inputs = [trunk.prepare(viewed, self.size) for trunk in self.trunks.trunks]
            return self.trunks.joined(state["trunks"], inputs, state["standard"])

        count = (4 if self.upside_down else 2) if self.flips else 1
        return jax.lax.map(of_view, jnp.array([[0, 0], [0, 1], [1, 0], [1, 1]][:count], bool)).mean(0)

    def after_features(self, state: PyTree, features: Array, key: PRNGKeyArray | None = None) -> Array:
        classes = len(state["head"]["output"]["bias"])
        return self.dense_layers(classes).apply({"params": state["head"]}, features, key)

    def split(self) -> tuple[Stage, Stage]:
        return _Trunks(self), _DenseLayers(self)

    def transform(self, state: PyTree, data: Data) -> Data:
        return _DenseLayers(self).transform(state, _Trunks(self).transform(state, data))


@dataclass(frozen=True)
class _DenseLayers(Stage):
    whole: FusionModel

    def apply(self, state: PyTree, x: Float[Array, "n features"]) -> Float[Array, "n classes"]:
        return self.whole.after_features(state, x)


@dataclass(frozen=True)
class _Trunks(Stage):
    whole: FusionModel

    def apply(self, state: PyTree, x: Float[Array, "n h w c"]) -> Float[Array, "n features"]:
        return self.whole.features(state, x)

    def transform(self, state: PyTree, data: Data) -> Data:
        state = for_this_device(state)
        inputs = Mapped(data.inputs, self, (state,), batch_size=min(trunk_batch_size(), len(data)))
        validation = None if data.validation is None else self.transform(state, data.validation)
        return replace(data, inputs=inputs, files=None, validation=validation)
