"""Few labels on 15-Scene: five draws, each tested on a fifth of the images."""

from ml_collections import ConfigDict

from experiments.common.schema import to_config
from experiments.few_labels.study import FewLabelStudy
from scenejax.apps.runs.protocol import Protocol


def get_config() -> ConfigDict:
    return to_config(FewLabelStudy(data=Protocol(source="15scene", resplit=True, validation=0.0)))
