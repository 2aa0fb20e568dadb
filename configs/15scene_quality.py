"""Does restoration help on 15-Scene? It trains on 100 images a class, and tests on a sample."""

from ml_collections import ConfigDict

from experiments.common.schema import is_paper, to_config
from experiments.quality.study import QualityStudy, whole_grid
from scenejax.apps.runs.protocol import Protocol


def get_config(variant: str = "") -> ConfigDict:
    if is_paper(variant):
        data = Protocol(source="15scene", size=256, resplit=True)
        return to_config(QualityStudy(data=data, grid=whole_grid(), training_images=None, test_images=None))
    return to_config(QualityStudy(data=Protocol(source="15scene", size=256)))
