"""SUN397, on the first of its standard splits, with 50 training and 50 test images a class.

The images and the lists of that split must be fetched by hand: see "Named sets" in docs/data.md.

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
        return to_config(MPSOStudy(data=Protocol("sun397", size=256, scale=3), method=paper_budget()))
    method = PretrainedRecipe(backbones=("dinov2_base",), restoration=False)
    return to_config(PretrainedStudy(data=Protocol("sun397", size=256), method=method))
