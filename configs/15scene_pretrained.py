"""15-Scene with a pretrained trunk: clean 256×256 images, five random 80/20 splits."""

from ml_collections import ConfigDict

from experiments.common.pretrained import PretrainedStudy
from experiments.common.pretrained_search import PretrainedSearch
from experiments.common.schema import is_paper, to_config
from scenejax.apps.runs.protocol import Protocol
from scenejax.tuning.effort import Effort


def get_config(variant: str = "") -> ConfigDict:
    method = PretrainedSearch(flips=True, effort=Effort(40, 7)) if is_paper(variant) else PretrainedSearch()
    data = Protocol(source="15scene", size=256, resplit=True)
    return to_config(PretrainedStudy(data=data, method=method, splits=5))
