"""The searched pretrained recipe beside a linear probe, over repeated splits."""

import logging
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import jax

from scenejax.data.dataset import Data
from scenejax.model.evaluation import evaluate, paired_difference
from scenejax.model.fitted import fit
from scenejax.recipes.pretrained import PretrainedRecipe, linear_probe
from scenejax.runtime.atomic import write_json
from scenejax.stages.checks import require_whole
from scenejax.stages.simple import Identity
from scenejax.studies.breakdowns import accuracy_by_kind
from scenejax.studies.comparison import Comparison
from scenejax.studies.experiment import Outcome, Results
from scenejax.studies.repeats import few_label_curve, mean_accuracy
from scenejax.studies.study import Parts


@dataclass(frozen=True)
class PretrainedStudy(Comparison):
    """Each of the `splits` makes its choices inside its own training part. The first one's model is kept."""

    method: PretrainedRecipe = field(default_factory=PretrainedRecipe)
    splits: int = 1

    def check(self) -> None:
        require_whole(self, "splits")
        self.method.require_weights()

    def perform(self, images: Data, parts: Parts, folder: Path) -> Outcome:
        began, key = time.monotonic(), jax.random.key(self.seed)
        splits, searches, searched, probes = [], [], [], []
        for number, split in enumerate(self.repeated(images, self.splits)):
            pool = split.train.join(split.validation)
            found = self.method.search(key, pool, None if number else folder)
            searched.append(evaluate(found.model, split.test))
            probes.append(evaluate(fit(key, linear_probe(found.model.pipeline), pool), split.test))
            searches.append(found.to_json() | {"restored": found.model.pipeline["restore"] != Identity()})
            splits.append(split.files())
            logging.getLogger(__name__).info("Split %d: %.1f%%", number + 1, 100 * searched[-1].accuracy)
        write_json(folder / "split.json", splits[0] | {"repeats": splits[1:]})

        def overall(evaluations: list) -> Results:
            mean = mean_accuracy([evaluation.accuracy for evaluation in evaluations])
            return mean if len(evaluations) > 1 else mean | {"interval": evaluations[0].interval}

        def accuracy_from(labelled: Data) -> float:
            model = replace(self.method, restoration=False).search(key, labelled).model
            return evaluate(model, parts.test).accuracy

        curve = few_label_curve(
            accuracy_from, parts.train.join(parts.validation), self.few_labels, self.draws
        )
        notes = []
        if self.method.restoration:
            restored = sum(each["restored"] for each in searches)
            notes.append(f"Restoration was kept in {restored} of {len(splits)} splits.")
        if len(splits) > 1:
            notes.append(f"Accuracies are means of {len(splits)} splits. All else is from the first split.")
        results = {
            "seconds": time.monotonic() - began,
            "test": searched[0].to_json() | overall(searched),
            "by_kind": accuracy_by_kind(*searched),
            "methods": {"searched": overall(searched), "linear_probe": overall(probes)},
            "gains": {"linear_probe": paired_difference(searched[0], probes[0])._asdict()},
            "few_labels": {"searched": curve},
            "notes": notes,
            "search": searches[0],
            "settings": [each["settings"] for each in searches],
        }
        return results, self.page("Pretrained backbones", searched[0], parts.test)
