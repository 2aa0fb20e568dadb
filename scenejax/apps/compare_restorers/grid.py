"""The grid of degradations, restorers and classifiers on which restoration is put to the test."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from scenejax.data.dataset import Data
from scenejax.data.degraded import degrade, require_degradation, simulate
from scenejax.methods.dcnn.stage import DCNN
from scenejax.methods.heads.elm import ELM
from scenejax.methods.pretrained.backbone import Backbone
from scenejax.methods.restore.joint import JointSRCNN
from scenejax.methods.restore.srcnn import SRCNN, quick_srcnn
from scenejax.recipes.restorers import restorers
from scenejax.stages.base import Stage
from scenejax.stages.settings import require, require_known, require_whole

JOINT = "joint_srcnn"
SUITED = {
    "low_resolution": ("srcnn", JOINT),
    "blur": ("srcnn",),
    "noise": ("bilateral",),
    "jpeg": ("bilateral", "srcnn"),
    "haze": ("dehaze",),
    "rain": ("bilateral", "srcnn"),
    "snow": ("bilateral", "srcnn"),
    "low_light": ("clahe",),
    "thermal": ("clahe",),
}


class Condition(NamedTuple):
    """A degradation, with its strength, or for low resolution its scale."""

    name: str
    amount: float

    @property
    def title(self) -> str:
        return f"scale {self.amount:g}" if self.name == "low_resolution" else self.name

    def __call__(self, data: Data) -> Data:
        return degrade(data, self.amount) if self.name == "low_resolution" else simulate(data, *self)


@dataclass(frozen=True)
class QualityGrid:
    """The default takes under an hour on two cores.

    Attributes:
        classifiers: "dcnn", and names of backbones. Each stands under `head`.
        layers: The blocks that are read from a backbone. On poor images, the earlier ones add much.
        degradations: Names from `sj.ops.DEGRADATIONS`, at `strength`; "low_resolution" at each of `scales`.
        restorers: Names to try on every degradation. By default, each gets those that suit it, and
            "joint_srcnn" is tried at the first scale only.
        joint_steps: The second training of "joint_srcnn".
    """

    classifiers: tuple[str, ...] = ("densenet201", "dcnn")
    layers: tuple[int, ...] = (-1, -2, -3)
    degradations: tuple[str, ...] = ("low_resolution", "haze", "noise")
    scales: tuple[int, ...] = (4, 2)
    strength: float = 0.7
    restorers: tuple[str, ...] = ()
    joint_steps: int = 200
    srcnn: SRCNN = field(default_factory=lambda: quick_srcnn(2000))
    dcnn: DCNN = field(default_factory=lambda: DCNN(width=16, steps=700, views=2))
    head: ELM = field(default_factory=lambda: ELM(kernel="rbf"))

    def __post_init__(self) -> None:
        for name in ("classifiers", "degradations", "scales"):
            require(self, name, bool(getattr(self, name)), "one or more values")
        require(self, "scales", set(self.scales) <= set(range(2, 9)), "whole numbers from 2 to 8")
        require_whole(self, "joint_steps")
        for name in self.degradations:
            require_degradation(name, self.strength)
        for name in self.restorers:
            require_known(name, [*restorers(), JOINT], "restorer")
        self.features()

    def features(self) -> dict[str, Stage]:
        return {
            name: self.dcnn if name == "dcnn" else Backbone(name, self.layers) for name in self.classifiers
        }

    def conditions(self) -> list[Condition]:
        return [
            Condition(name, amount)
            for name in self.degradations
            for amount in (self.scales if name == "low_resolution" else (self.strength,))
        ]

    def restorers_for(self, condition: Condition, features: Stage) -> dict[str, Stage]:
        """Those that learn do so from the training images and their sharp originals."""
        scale = int(condition.amount) if condition.name == "low_resolution" else 3
        srcnn = replace(self.srcnn, scale=scale)
        known = restorers(scale) | {"srcnn": srcnn, JOINT: JointSRCNN(srcnn, features, self.joint_steps)}
        suited = [name for name in SUITED[condition.name] if name != JOINT or scale == self.scales[0]]
        return {name: known[name] for name in self.restorers or suited}
