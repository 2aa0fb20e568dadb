"""MIT Indoor-67, on its standard split of 80 training and 20 test images a class.

The default searches over a pretrained trunk. `:paper` is the paper's SRCNN and DCNN, from scratch.
"""

from ml_collections import ConfigDict

from configs.schema import is_paper, to_config
from scenejax.recipes.mpso import paper_budget
from scenejax.recipes.pretrained import PretrainedRecipe
from scenejax.studies.mpso import MPSOStudy
from scenejax.studies.pretrained import PretrainedStudy
from scenejax.studies.protocol import Protocol


def get_config(variant: str = "") -> ConfigDict:
    if is_paper(variant):
        return to_config(MPSOStudy(data=Protocol("indoor67", size=256, scale=3), method=paper_budget()))
    method = PretrainedRecipe(backbones=("dinov2_base",), restoration=False)
    return to_config(PretrainedStudy(data=Protocol("indoor67", size=256), method=method))
