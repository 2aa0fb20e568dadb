"""The fusion paper's model, and the baselines that it is compared with."""

from dataclasses import dataclass, field, replace

from scenejax.methods.heads.elm import ELM
from scenejax.methods.pretrained.backbone import Backbone
from scenejax.methods.pretrained.fusion.stage import Fusion
from scenejax.methods.pretrained.weights import find_weights
from scenejax.stages.compose import Chain, chain, concat


@dataclass(frozen=True)
class FusionRecipe:
    """The default suits a few CPU cores.

    Attributes:
        fusion: The model and its protocol.
        baselines: Backbones to compare with, besides each of the model's own.
        tune_baselines: Train each baseline by the model's protocol. Otherwise it is frozen, under an RBF ELM.
    """

    fusion: Fusion = field(default_factory=lambda: Fusion(upside_down=True))
    baselines: tuple[str, ...] = ("resnet50", "vit_b16", "swin_t")
    tune_baselines: bool = False

    def __post_init__(self) -> None:
        self.frozen()

    @property
    def singles(self) -> list[str]:
        return list(dict.fromkeys((*self.fusion.backbones, *self.baselines)))

    def require_weights(self) -> None:
        for name in self.singles:
            find_weights(name, self.fusion.weights)

    def frozen(self) -> dict[str, Chain]:
        """The model's backbones together, and every backbone alone, each under an RBF ELM."""
        fusion = self.fusion

        def pipeline(*names: str) -> Chain:
            parts = (
                Backbone(n, size=fusion.size, precision=fusion.precision, weights=fusion.weights)
                for n in names
            )
            return chain(features=concat(*parts), head=ELM(kernel="rbf"))

        return {
            "fusion_frozen": pipeline(*fusion.backbones),
            **{name: pipeline(name) for name in self.singles},
        }

    def tuned(self) -> dict[str, Chain]:
        """The rows that are fine-tuned."""
        singles = {
            name: replace(self.fusion, backbones=(name,)) for name in self.singles if self.tune_baselines
        }
        return {name: chain(model=model) for name, model in {"fusion": self.fusion, **singles}.items()}

    def methods(self) -> dict[str, Chain]:
        """Every row of the comparison, the paper's model first."""
        return self.tuned() | self.frozen() | self.tuned()


def paper_protocol() -> FusionRecipe:
    """Flattened maps, fresh augmentation, every block thawed in turn, and baselines trained the same way."""
    fusion = Fusion(
        mode="flatten",
        views=0,
        thaw=None,
        epochs=100,
        plateau=5,
        thawed_share=0.01,
        upside_down=True,
        final_epochs=0,
        flips=False,
    )
    return FusionRecipe(fusion, tune_baselines=True)
