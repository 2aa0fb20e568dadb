"""The whole search in a minute or two, on small tiles that need no download."""

from ml_collections import ConfigDict

from experiments.common.schema import is_paper, to_config
from experiments.mpso.study import MPSOStudy
from scenejax.apps.runs.protocol import Protocol
from scenejax.recipes.mpso import paper_budget, small_budget


def get_config(variant: str = "") -> ConfigDict:
    method = paper_budget() if is_paper(variant) else small_budget()
    return to_config(MPSOStudy(data=Protocol(source="demo", scale=2), method=method))
