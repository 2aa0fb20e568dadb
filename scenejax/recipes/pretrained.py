"""Our most accurate recipe: frozen backbones under a kernel ELM."""

from dataclasses import dataclass, replace

from scenejax.methods.heads.elm import ELM
from scenejax.methods.pretrained.backbone import Backbone
from scenejax.methods.pretrained.trunks.catalog import TRUNKS
from scenejax.stages.compose import Chain, chain, concat
from scenejax.stages.settings import require
from scenejax.stages.simple import Identity


@dataclass(frozen=True)
class PretrainedRecipe:
    """The last six blocks of a transformer, or the last two of a convolutional network, under an RBF kernel.

    Attributes:
        backbones: The first has weight 1, and the others 0.6.
        turns: Quarter turns to average over.
        flips, size, precision, weights: As for `Backbone`.
    """

    backbones: tuple[str, ...] = ("dinov2_base", "densenet201")
    turns: int = 1
    flips: bool = False
    size: int = 224
    precision: str = "bfloat16"
    weights: str | None = None

    def __post_init__(self) -> None:
        names = self.backbones
        require(self, "backbones", 0 < len(names) == len(set(names)), "one or more different names")
        self.pipeline()

    def pipeline(self) -> Chain:
        shared = {"flips": self.flips, "turns": self.turns, "size": self.size, "precision": self.precision}
        parts = {}
        for position, name in enumerate(self.backbones):
            backbone = Backbone(name, weight=0.6 if position else 1.0, weights=self.weights).with_settings(
                shared
            )
            layers = (-1, -2, -3, -4, -5, -6) if TRUNKS[name].has_class_token else (-1, -2)
            parts[name] = replace(backbone, layers=layers)
        return chain(restore=Identity(), features=concat(**parts), head=ELM(kernel="rbf", standardize=False))
