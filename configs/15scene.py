"""15-Scene as in the MPSO paper: 256×256, degraded at scale 3, split 80/20."""

from ml_collections import ConfigDict

from experiments.common.schema import is_paper, to_config
from experiments.mpso.study import MPSOStudy
from scenejax.apps.runs.protocol import Protocol
from scenejax.recipes.mpso import paper_budget


def get_config(variant: str = "") -> ConfigDict:
    data = Protocol(source="15scene", size=256, scale=3, resplit=True)
    if is_paper(variant):
        return to_config(MPSOStudy(data=data, method=paper_budget()))
    return to_config(MPSOStudy(data=data, fisher_gaussians=128))
