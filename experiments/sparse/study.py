"""The sparse-coding paper's experiment: its method beside the baselines, over repeated splits."""

import logging
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import jax
import numpy as np

from experiments.common.comparison import Comparison
from experiments.common.repeats import accuracy_of, few_label_curve, over_splits
from experiments.sparse.dictionary import dictionary_pictures
from experiments.sparse.page import sweep_figure
from experiments.sparse.recipe import MAIN, SparseMethods
from experiments.sparse.shared_codes import Encoded, SplitFits
from scenejax.apps.runs.experiment import Outcome, Results
from scenejax.apps.runs.study import Parts
from scenejax.data.dataset import Data
from scenejax.model.evaluation import Evaluation
from scenejax.model.storage import load, save
from scenejax.runtime.batching import release_free_memory
from scenejax.stages.compose import Chain, chain, concat
from scenejax.stages.settings import require, require_whole
from scenejax.tuning.journal import Journal

_MOST_SWEPT_IMAGES = 1500


@dataclass(frozen=True)
class SparseStudy(Comparison):
    """Each split's SVM chooses its C inside that split's training part. The first split's model is kept.

    Attributes:
        splits: How many random splits.
        by_class: Report the mean of the classes' accuracies, as is usual for Caltech-101.
        sweep_topics, sweep_levels: The grid of the paper's sweep, for the topics alone. It is scored by
            cross-validation on the first split's training images.
    """

    method: SparseMethods = field(default_factory=SparseMethods)
    splits: int = 10
    by_class: bool = False
    sweep_topics: tuple[int, ...] = (10, 25, 50, 100)
    sweep_levels: tuple[int, ...] = (1, 2, 3, 4)

    def check(self) -> None:
        require_whole(self, "splits")
        require(self, "sweep_levels", set(self.sweep_levels) <= {1, 2, 3, 4, 5}, "numbers from 1 to 5")
        require(self, "sweep_topics", all(count >= 2 for count in self.sweep_topics), "numbers of at least 2")

    def perform(self, images: Data, parts: Parts, folder: Path) -> Outcome:
        journal, key, methods = Journal(folder), jax.random.key(self.seed), self.method.methods()
        splits = self.repeated(images, parts, self.splits, folder)
        pool = parts.train.join(parts.validation)
        curve, entries = self._fit_all(journal, images, splits, folder)
        model = load(folder)
        sweep = journal.once("sweep", lambda: self._sweep(key, pool, model.state["encoder"]))

        one_hot = np.eye(len(images.classes), dtype=np.float32)
        scored = {
            name: [
                Evaluation(images.classes, split.test.labels, one_hot[entry[name]])
                for split, entry in zip(splits, entries, strict=True)
            ]
            for name in methods
        }
        first = replace(scored[MAIN][0], scores=np.array(entries[0]["scores"]))
        rivals = [name for name in ("without_topics", "scspm") if name in scored]
        results = over_splits(scored, rivals, self.by_class) | {"few_labels": {MAIN: curve}, "sweep": sweep}
        page = partial(
            self.page("Sparse coding with topics", first, parts.test),
            template=Path(__file__).with_name("sparse.html"),
            dictionary=dictionary_pictures(model, pool),
            sweep=sweep and sweep_figure(sweep),
        )
        return {"seconds": journal.seconds, **results}, page

    def _fit_all(
        self, journal: Journal, images: Data, splits: list[Parts], folder: Path
    ) -> tuple[list, list]:
        """The few-label curve, and for each split every method's predictions."""
        key, methods = jax.random.key(self.seed), self.method.methods()
        rows = [(images.rows_of(s.train.join(s.validation)), images.rows_of(s.test)) for s in splits]
        latest: dict[int, Encoded] = {}

        def encoded(number: int) -> Encoded:
            if (number := 0 if self.method.photos else number) not in latest:
                latest.clear()
                latest[number] = Encoded.of(key, methods.values(), images, rows[number][0])
            return latest[number]

        def one_split(number: int) -> Results:
            fits, entry = SplitFits(key, encoded(number), *rows[number]), {}
            for name, method in methods.items():
                model, evaluation = fits.evaluate(method)
                entry[name] = evaluation.predictions.tolist()
                if (number, name) == (0, MAIN):
                    save(model, folder / "model", overwrite=True)
                    entry["scores"] = evaluation.scores.tolist()
                release_free_memory()
            logging.getLogger(__name__).info("Split %d of %d is done.", number + 1, len(splits))
            return entry

        def accuracy_from(few: Data) -> float:
            fits = SplitFits(key, encoded(0), images.rows_of(few), rows[0][1])
            return accuracy_of(fits.evaluate(methods[MAIN])[1], self.by_class)

        draw = partial(few_label_curve, accuracy_from, images.take(rows[0][0]), self.few_labels, self.draws)
        curve = journal.once("few labels", draw)
        return curve, [journal.once(f"split {n}", partial(one_split, n)) for n in range(len(splits))]

    def _sweep(self, key: jax.Array, pool: Data, encoder_state: dict) -> list[Results]:
        if not (self.sweep_topics and self.sweep_levels):
            return []
        pool, recipe = pool.sample(max(_MOST_SWEPT_IMAGES, 5 * len(pool.classes))), self.method
        front = Chain(recipe.pipeline().with_settings({"pyramid.levels": max(self.sweep_levels)}).parts[:2])
        deepest = front.transform({"encoder": encoder_state, "pyramid": {}}, pool).stored()
        points = []
        for levels in self.sweep_levels:
            cells = replace(pool, inputs=deepest[:, : 4**levels // 3], files=None)
            for count in self.sweep_topics:
                topics = recipe.topic_features.with_settings({"plsa.count": count})
                _, info = chain(concat(topics), head=replace(recipe.head, c=None)).fit(key, cells)
                points.append(
                    {"levels": levels, "topics": count, "accuracy": info["head"]["held_out_accuracy"]}
                )
        return points
