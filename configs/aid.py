"""The fusion paper on aerial images, split 80/20. The default has a small copy of AID, and `:paper` all."""

from ml_collections import ConfigDict

from experiments.common.schema import is_paper, to_config
from experiments.fusion.recipe import FusionRecipe, paper_protocol
from experiments.fusion.study import FusionStudy
from scenejax.apps.runs.protocol import Protocol


def get_config(variant: str = "") -> ConfigDict:
    method = paper_protocol() if is_paper(variant) else FusionRecipe()
    return to_config(
        FusionStudy(
            data=Protocol(source="aid" if is_paper(variant) else "aid150"),
            method=method,
            few_labels=(1, 5, 10, 20, 50),
        )
    )
