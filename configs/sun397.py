"""SUN397, on the first of its standard splits, with 50 training and 50 test images a class.

The images and the lists of that split must be fetched by hand: see "Named sets" in docs/data.md.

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
        return to_config(MPSOStudy(data=Protocol("sun397", size=256, scale=3), method=paper_budget()))
    method = PretrainedSearch(backbones=("dinov2_base",), restoration=False)
    return to_config(PretrainedStudy(data=Protocol("sun397", size=256), method=method))
