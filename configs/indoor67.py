"""MIT Indoor-67, on its standard split of 80 training and 20 test images a class.

The default searches over a pretrained trunk. `:paper` is the paper's SRCNN and DCNN, from scratch.
"""

from ml_collections import ConfigDict

from experiments.common.pretrained import PretrainedStudy
from experiments.common.pretrained_search import PretrainedSearch
from experiments.common.schema import is_paper, to_config
from experiments.mpso.study import MPSOStudy
from scenejax.apps.runs.protocol import Protocol
from scenejax.recipes.mpso import paper_budget


def get_config(variant: str = "") -> ConfigDict:
    if is_paper(variant):
        return to_config(MPSOStudy(data=Protocol("indoor67", size=256, scale=3), method=paper_budget()))
    method = PretrainedSearch(backbones=("dinov2_base",), restoration=False)
    return to_config(PretrainedStudy(data=Protocol("indoor67", size=256), method=method))
