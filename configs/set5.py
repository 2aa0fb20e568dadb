"""Super-resolution on Set5, trained on T91. `--config.data.source` takes any folder of test photos."""

from ml_collections import ConfigDict

from experiments.common.schema import is_paper, to_config
from experiments.restoration.study import RestorationStudy


def get_config(variant: str = "") -> ConfigDict:
    config = to_config(RestorationStudy())
    if is_paper(variant):
        config.further_share = 1.0
        config.srcnn.steps = config.searched.start.steps = 200_000
        config.searched.update(particles=40, generations=7, trial_steps=3000)
    return config
