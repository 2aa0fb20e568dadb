"""`sj.compare_restorers` on a split of a data set, with its page."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import ClassVar

import jax

from experiments.quality.page import quality_page, quality_table
from scenejax.apps.compare_restorers.comparison import compare_in_folder
from scenejax.apps.compare_restorers.grid import JOINT, QualityGrid
from scenejax.apps.runs.experiment import Outcome, Results
from scenejax.apps.runs.study import Parts, Study
from scenejax.data.dataset import Data
from scenejax.methods.dcnn.stage import DCNN
from scenejax.methods.restore.srcnn import quick_srcnn
from scenejax.ops.degradations import DEGRADATIONS
from scenejax.recipes.restorers import restorers
from scenejax.stages.settings import require_whole


@dataclass(frozen=True)
class QualityStudy(Study):
    """`test`, `methods` and the model are those of the first classifier at the first degradation.

    Attributes:
        training_images, test_images: The most of each to use, spread over the classes. `None` is all.
    """

    uses_every_image: ClassVar[bool] = False

    grid: QualityGrid = field(default_factory=QualityGrid)
    training_images: int | None = 1200
    test_images: int | None = 900

    def parts(self, images: Data) -> Parts:
        require_whole(
            self,
            *(name for name in ("training_images", "test_images") if getattr(self, name) is not None),
            least=20,
        )
        train, validation, test = super().parts(images)
        most = self.training_images or len(train)
        share = min(most / len(train), 1)
        return Parts(
            train.sample(most),
            validation.sample(round(share * len(validation)) or 1),
            test.sample(self.test_images or len(test)),
        )

    def perform(self, images: Data, parts: Parts, folder: Path) -> Outcome:
        results = compare_in_folder(jax.random.key(self.seed), parts, self.grid, folder)
        first = next(iter(results["conditions"].values()))[self.grid.classifiers[0]]
        test = {"accuracy": first["rows"][first["chosen"]]["accuracy"], "images": len(parts.test)}
        page = partial(quality_page, pictures=results.pop("pictures"))
        return results | {"test": test, "methods": first["rows"]}, page

    def summary(self, results: Results) -> str:
        return quality_table(results)


def whole_grid() -> QualityGrid:
    """Every degradation under every restorer, with full training."""
    names = (*(name for name in restorers() if name != "bicubic"), JOINT)
    return QualityGrid(
        degradations=tuple(DEGRADATIONS),
        scales=(4, 3, 2),
        restorers=names,
        joint_steps=3000,
        srcnn=quick_srcnn(10_000),
        dcnn=DCNN(steps=5000),
    )
