"""The fusion paper's experiment: its model beside the baselines on one split, and with few labels."""

import logging
import shutil
import time
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import jax
import numpy as np

from experiments.common.comparison import Comparison
from experiments.common.repeats import few_label_curve
from experiments.fusion.page import training_figure
from experiments.fusion.recipe import FusionRecipe
from scenejax.apps.runs.experiment import Outcome, Results
from scenejax.apps.runs.study import Parts
from scenejax.data.dataset import Data
from scenejax.model.evaluation import Evaluation, evaluate, paired_difference
from scenejax.model.fitted import Model, fit
from scenejax.model.storage import save
from scenejax.stages.compose import Chain
from scenejax.stages.head import score_of
from scenejax.tuning.journal import Journal

_TIMED_IMAGES = 16


@dataclass(frozen=True)
class FusionStudy(Comparison):
    """Each finished row is journaled, and fine-tuning keeps a checkpoint of its last epoch."""

    method: FusionRecipe = field(default_factory=FusionRecipe)

    def check(self) -> None:
        self.method.require_weights()

    def perform(self, images: Data, parts: Parts, folder: Path) -> Outcome:
        journal = Journal(folder)
        rows = {
            name: journal.once(name, partial(self._row, name, pipeline, parts, folder))
            for name, pipeline in self.method.methods().items()
        }
        curves = {
            name: journal.once(f"{name} with few labels", partial(self._curve, pipeline, parts))
            for name, pipeline in self.method.frozen().items()
        }
        shutil.rmtree(folder / "checkpoints", ignore_errors=True)
        test = parts.test
        scored = {
            name: Evaluation(test.classes, test.labels, np.array(row["scores"])) for name, row in rows.items()
        }
        rivals = {"fusion_frozen", max(self.method.singles, key=lambda name: scored[name].accuracy)}
        rivals |= set(self.method.fusion.backbones)
        results: Results = {
            "seconds": journal.seconds,
            "test": scored["fusion"].to_json(),
            "methods": {name: _metrics(scored[name]) | row["facts"] for name, row in rows.items()},
            "gains": {
                n: paired_difference(scored["fusion"], scored[n])._asdict() for n in rows if n in rivals
            },
            "few_labels": curves,
            "epochs": rows["fusion"]["epochs"],
            "notes": [
                "Frozen backbones stand under an RBF ELM. Precision, recall and F1 are means over classes."
            ],
        }
        own = {
            "template": Path(__file__).with_name("fusion.html"),
            "training": training_figure(results["epochs"]),
        }
        return results, partial(self.page("Backbone fusion", scored["fusion"], test), **own)

    def _row(self, name: str, pipeline: Chain, parts: Parts, folder: Path) -> Results:
        began, key = time.monotonic(), jax.random.key(self.seed)
        is_tuned = name in self.method.tuned()
        if is_tuned:
            pipeline = pipeline.with_settings({"model.checkpoints": folder / "checkpoints"})
            model = fit(key, pipeline, parts.train, parts.validation)
        else:
            model = fit(key, pipeline, parts.train.join(parts.validation))
        if name == "fusion":
            save(model, folder / "model", overwrite=True)
        evaluation = evaluate(model, parts.test)
        logging.getLogger(__name__).info("%s: %.1f%%", name, 100 * evaluation.accuracy)
        facts = {
            "training": "fine-tuned" if is_tuned else "frozen",
            "seconds": time.monotonic() - began,
            "parameters": sum(np.size(leaf) for leaf in jax.tree.leaves(model.state)),
            "ms_per_image": _milliseconds(model, parts.test),
        }
        epochs = model.info["model"]["epochs"] if is_tuned else None
        return {"scores": evaluation.scores.tolist(), "facts": facts, "epochs": epochs}

    def _curve(self, pipeline: Chain, parts: Parts) -> list[Results]:
        if not self.few_labels:
            return []
        key, features, head = jax.random.key(self.seed), pipeline["features"], pipeline["head"]
        pool = parts.train.join(parts.validation)
        state, _ = features.fit(key, pool)
        pool, test = (features.transform(state, data).cached() for data in (pool, parts.test))
        return few_label_curve(
            lambda few: score_of(head, head.fit(key, few)[0], test), pool, self.few_labels, self.draws
        )


def _metrics(evaluation: Evaluation) -> Results:
    present = [row for row in evaluation.per_class.values() if row["images"]]
    means = {key: float(np.mean([row[key] for row in present])) for key in ("precision", "recall", "f1")}
    return {"accuracy": evaluation.accuracy, "interval": evaluation.interval, **means}


def _milliseconds(model: Model, test: Data) -> float:
    """For each image of a small batch, once compiled, and with the feature cache off."""
    images = replace(test.sample(_TIMED_IMAGES), reusable=False)
    model.scores(images)
    began = time.perf_counter()
    model.scores(images)
    return 1000 * (time.perf_counter() - began) / len(images)
