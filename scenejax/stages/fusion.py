"""The fusion paper's model as a stage: its settings, and how it labels images."""

import os
from dataclasses import dataclass, field, replace
from typing import Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.data.rows import Mapped
from scenejax.nets.backbones.catalog import TRUNKS
from scenejax.nets.fusion import FusedTrunks, FusionHead
from scenejax.stages.backbone import Backbone
from scenejax.stages.base import Info, Shape, Stage, require_images
from scenejax.stages.checks import require, require_one_of, require_positive, require_whole
from scenejax.stages.fine_tuning import FineTuning
from scenejax.stages.pretrained import trunk_batch_size
from scenejax.stages.registry import register


@register("fusion")
class Fusion(Stage):
    """Pretrained backbones under one dense layer, fine-tuned from the top. It is features and head in one.

    Training stops on the validation view, or without one on a tenth of the images, and keeps the best epoch.

    The scores are W₂·dropout(ReLU(W₁·[f₁(x), f₂(x)])), so it maps `(n, h, w, c)` to `(n, classes)`.

    >>> sj.Fusion(("resnet18", "vgg16"), thaw=2).brief
    "Fusion(backbones=('resnet18', 'vgg16'), thaw=2)"

    Attributes:
        backbones: Names as for `Backbone`.
        mode: "pool" averages each last map; "flatten" keeps all of it, as the paper does.
        hidden, dropout, l2: The dense layer's width and dropout, and the penalty on both dense kernels.
        learning_rate: Adam's first rate for the head.
        thawed_share: The share of that rate for thawed blocks.
        head_epochs: Epochs before any block thaws.
        thaw: How many blocks of each backbone thaw, from the top. `None` is all.
        thaw_every: Epochs between one block and the next.
        epochs: The most epochs in all.
        plateau: Epochs with no better validation result before the rate falls to a tenth.
        patience: Such epochs before training stops. It never stops while blocks are still to thaw.
        final_epochs: After the best epoch is chosen, so many more train on the validation images too, at a
            falling rate.
        views: With 0, each batch is flipped and rotated afresh. Otherwise training draws from this many fixed
            views, whose activations below the thawed blocks are computed once and cached on disk.
        flips: Average a prediction over the mirrorings that training uses. Each costs one more pass.
        rotation: The largest rotation, in degrees.
        upside_down: Flip vertically too, as suits aerial images.
        batch_size: Images in a step, over all devices.
        size, precision, weights: As for `Backbone`. Thawed blocks are always float32.
        sharpness: As for `ELM`. A fit finds it on the validation images, at the best epoch.
        checkpoints: A folder for the last finished epoch, from which the same fit goes on.
    """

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
    sharpness: float | None = None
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

    def head(self, classes: int) -> FusionHead:
        return FusionHead(self.hidden, classes, self.dropout)

    def suited_to(self, shape: Shape) -> Self:
        require_images(self, shape)
        return self

    def settled(self, info: Info) -> Self:
        return replace(self, sharpness=info["sharpness"])

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        return FineTuning(self, key, data).run()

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
        return self.head(classes).apply({"params": state["head"]}, features, key)

    def split_head(self) -> tuple[Stage, Stage]:
        return _Trunks(self), _Head(self)

    def transform(self, state: PyTree, data: Data) -> Data:
        return _Head(self).transform(state, _Trunks(self).transform(state, data))


@dataclass(frozen=True)
class _Head(Stage):
    whole: Fusion

    def apply(self, state: PyTree, x: Float[Array, "n features"]) -> Float[Array, "n classes"]:
        return self.whole.after_features(state, x)


@dataclass(frozen=True)
class _Trunks(Stage):
    whole: Fusion

    def apply(self, state: PyTree, x: Float[Array, "n h w c"]) -> Float[Array, "n features"]:
        return self.whole.features(state, x)

    def transform(self, state: PyTree, data: Data) -> Data:
        inputs = Mapped(data.inputs, self, (state,), batch_size=min(trunk_batch_size(), len(data)))
        validation = None if data.validation is None else self.transform(state, data.validation)
        return replace(data, inputs=inputs, files=None, validation=validation)
