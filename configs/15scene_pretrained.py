"""15-Scene with a pretrained trunk: clean 256×256 images, five random 80/20 splits."""

from ml_collections import ConfigDict

from configs.schema import is_paper, to_config
from scenejax.recipes.pretrained import PretrainedRecipe
from scenejax.studies.pretrained import PretrainedStudy
from scenejax.studies.protocol import Protocol
from scenejax.tuning.effort import Effort


def get_config(variant: str = "") -> ConfigDict:
    method = PretrainedRecipe(flips=True, effort=Effort(40, 7)) if is_paper(variant) else PretrainedRecipe()
    data = Protocol(source="15scene", size=256, resplit=True)
    return to_config(PretrainedStudy(data=data, method=method, splits=5))
