"""The whole search in about a minute, on small tiles that need no download."""

from ml_collections import ConfigDict

from configs.schema import is_paper, to_config
from scenejax.recipes.mpso import MPSORecipe, paper_budget
from scenejax.studies.mpso import MPSOStudy
from scenejax.studies.protocol import Protocol


def get_config(variant: str = "") -> ConfigDict:
    data = Protocol(source="demo", scale=2)
    if is_paper(variant):
        return to_config(MPSOStudy(data=data, method=paper_budget()))
    config = to_config(MPSOStudy(data=data, method=MPSORecipe(minutes=1.9)))
    method = config.method
    method.restore.update(steps=300, scale=2)
    method.features.update(steps=600, max_width=64, views=4, mixup=0)
    method.ranges.update(size2=(1, 1), depth=(2, 4), stride=(1, 2), kernel=(3, 5), width=(16, 40))
    method.restoration.update(particles=3, generations=2, steps=100)
    method.classification.update(particles=6, generations=2, steps=120)
    return config
