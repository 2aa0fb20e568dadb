"""Our best recipe for aerial images, split 80/20, and with 5 labels a class."""

from ml_collections import ConfigDict

from experiments.common.pretrained import PretrainedStudy
from experiments.common.pretrained_search import PretrainedSearch
from experiments.common.schema import is_paper, to_config
from scenejax.apps.runs.protocol import Protocol


def get_config(variant: str = "") -> ConfigDict:
    method = PretrainedSearch(turns=2, restoration=False)
    config = to_config(PretrainedStudy(data=Protocol(source="aid150"), method=method, few_labels=(5,)))
    if is_paper(variant):
        config.method.update(turns=4, flips=True, restoration=True)
        config.method.effort.update(particles=40, generations=7)
    return config
