"""Sparse coding on 13-Scene: 100 training images a class, ten random splits."""

from ml_collections import ConfigDict

from experiments.common.schema import is_paper, to_config
from experiments.sparse.recipe import SparseMethods, paper_settings
from experiments.sparse.study import SparseStudy
from scenejax.apps.runs.protocol import Protocol


def get_config(variant: str = "") -> ConfigDict:
    method = paper_settings() if is_paper(variant) else SparseMethods()
    data = Protocol(source="13scene", size=256, per_class=100)
    return to_config(SparseStudy(data=data, method=method))
