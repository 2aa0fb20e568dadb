"""Sparse coding on Caltech-101: 30 training images a class, and also 15 and 20."""

from ml_collections import ConfigDict

from experiments.common.schema import is_paper, to_config
from experiments.sparse.recipe import SparseMethods, paper_settings
from experiments.sparse.study import SparseStudy
from scenejax.apps.runs.protocol import Protocol


def get_config(variant: str = "") -> ConfigDict:
    method = paper_settings() if is_paper(variant) else SparseMethods()
    data = Protocol(source="caltech101", size=256, per_class=30, spare=1)
    return to_config(SparseStudy(data=data, method=method, by_class=True, few_labels=(15, 20)))
