"""The fusion paper's model as a stage: its settings, and how it labels images."""

import os
from dataclasses import field
from typing import Self

import jax
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.nets.backbones.catalog import TRUNKS
from scenejax.nets.fusion import FusedTrunks, FusionHead
from scenejax.stages.backbone import Backbone
from scenejax.stages.base import Info, Shape, Stage, require_images
from scenejax.stages.checks import require, require_one_of, require_positive, require_whole
from scenejax.stages.fine_tuning import FineTuning
from scenejax.stages.registry import register


@register("fusion")
class Fusion(Stage):
    """Pretrained backbones under one dense layer, fine-tuned from the top. It is features and head in one.

    Training stops on the validation view, or without one on a tenth of the images, and keeps the best epoch.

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
        views: With 0, each batch is flipped and rotated afresh. Otherwise training draws from this many fixed
            views, whose activations below the thawed blocks are computed once and cached on disk.
        rotation: The largest rotation, in degrees.
        upside_down: Flip vertically too, as suits aerial images.
        batch_size: Images in a step, over all devices.
        size, precision, weights: As for `Backbone`. Thawed blocks are always float32.
        checkpoints: A folder for the last finished epoch, from which the same fit goes on.
    """

    backbones: tuple[str, ...] = ("densenet201", "vgg16")
    mode: str = "pool"
    hidden: int = 1024
    dropout: float = 0.5
    l2: float = 1e-4
    learning_rate: float = 1e-3
    thawed_share: float = 0.05
    head_epochs: int = 5
    thaw: int | None = 1
    thaw_every: int = 2
    epochs: int = 11
    plateau: int = 2
    patience: int = 10
    views: int = 2
    rotation: float = 20
    upside_down: bool = False
    batch_size: int = 32
    size: int = 224
    precision: str = "bfloat16"
    weights: str | os.PathLike | None = None
    checkpoints: str | os.PathLike | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        names = (self.backbones,) if isinstance(self.backbones, str) else tuple(self.backbones)
        object.__setattr__(self, "backbones", names)
        require(self, "backbones", bool(names), "at least one name")
        for name in names:
            Backbone(name, size=self.size, precision=self.precision)
        require_one_of(self, "mode", "pool", "flatten")
        require_whole(self, "hidden", "thaw_every", "epochs", "plateau", "patience", "batch_size")
        require_whole(self, "head_epochs", "views", *(() if self.thaw is None else ("thaw",)), least=0)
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

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        return FineTuning(self, key, data).run()

    def logits(
        self, weights: PyTree, inputs: list[Array], key: PRNGKeyArray | None = None
    ) -> Float[Array, "n classes"]:
        """From what enters the blocks in `weights["trunks"]`, which may be only the last ones."""
        features = self.trunks.joined(weights["trunks"], inputs, weights["scales"])
        classes = len(weights["head"]["output"]["bias"])
        return self.head(classes).apply({"params": weights["head"]}, features, key)

    def apply(self, state: PyTree, x: Float[Array, "n h w c"]) -> Float[Array, "n classes"]:
        return jax.nn.softmax(
            self.logits(state, [trunk.prepare(x, self.size) for trunk in self.trunks.trunks])
        )
