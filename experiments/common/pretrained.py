"""The searched pretrained recipe beside a linear probe, over repeated splits."""

import logging
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import jax

from experiments.common.comparison import Comparison
from experiments.common.pretrained_search import PretrainedSearch, linear_probe
from experiments.common.repeats import few_label_curve, over_splits
from experiments.common.scene_kinds import accuracy_by_kind
from scenejax.apps.runs.experiment import Outcome
from scenejax.apps.runs.study import Parts
from scenejax.data.dataset import Data
from scenejax.model.evaluation import evaluate
from scenejax.model.fitted import fit
from scenejax.stages.settings import require_whole
from scenejax.stages.simple import Identity


@dataclass(frozen=True)
class PretrainedStudy(Comparison):
    """Each of the `splits` makes its choices inside its own training part. The first one's model is kept."""

    method: PretrainedSearch = field(default_factory=PretrainedSearch)
    splits: int = 1

    def check(self) -> None:
        require_whole(self, "splits")
        self.method.require_weights()

    def perform(self, images: Data, parts: Parts, folder: Path) -> Outcome:
        began, key = time.monotonic(), jax.random.key(self.seed)
        splits = self.repeated(images, parts, self.splits, folder)
        searches, searched, probes = [], [], []
        for number, split in enumerate(splits):
            pool = split.train.join(split.validation)
            found = self.method.search(key, pool, None if number else folder)
            searched.append(evaluate(found.model, split.test))
            probes.append(evaluate(fit(key, linear_probe(found.model.pipeline), pool), split.test))
            searches.append(found.to_json() | {"restored": found.model.pipeline["restore"] != Identity()})
            logging.getLogger(__name__).info("Split %d: %.1f%%", number + 1, 100 * searched[-1].accuracy)

        def accuracy_from(labelled: Data) -> float:
            model = replace(self.method, restoration=False).search(key, labelled).model
            return evaluate(model, parts.test).accuracy

        curve = few_label_curve(
            accuracy_from, parts.train.join(parts.validation), self.few_labels, self.draws
        )
        results = over_splits({"searched": searched, "linear_probe": probes}, ["linear_probe"])
        if self.method.restoration:
            restored = sum(each["restored"] for each in searches)
            results["notes"].append(f"Restoration was kept in {restored} of {len(splits)} splits.")
        results |= {
            "seconds": time.monotonic() - began,
            "by_kind": accuracy_by_kind(*searched),
            "few_labels": {"searched": curve},
            "search": searches[0],
            "settings": [each["settings"] for each in searches],
        }
        return results, self.page("Pretrained backbones", searched[0], parts.test)
