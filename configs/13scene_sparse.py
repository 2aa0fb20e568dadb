"""Sparse coding on 13-Scene: 100 training images a class, ten random splits."""

from ml_collections import ConfigDict

from configs.schema import is_paper, to_config
from scenejax.recipes.sparse import SparseRecipe, paper_settings
from scenejax.studies.protocol import Protocol
from scenejax.studies.sparse import SparseStudy


def get_config(variant: str = "") -> ConfigDict:
    method = paper_settings() if is_paper(variant) else SparseRecipe()
    data = Protocol(source="13scene", size=256, per_class=100)
    return to_config(SparseStudy(data=data, method=method))
