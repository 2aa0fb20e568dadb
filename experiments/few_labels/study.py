"""What class names, unlabelled images and chosen labels each add to a few labels."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar, cast

import jax
import numpy as np

from experiments.common.pretrained_search import linear_probe
from experiments.few_labels.draws import chosen_rows, random_rows, revealed, with_long_tail, with_strangers
from experiments.few_labels.page import few_label_page, few_label_table
from scenejax.apps.runs.experiment import Outcome, Results
from scenejax.apps.runs.study import Parts, Study
from scenejax.data.dataset import Data
from scenejax.methods.few_labels.stage import FewLabelELM
from scenejax.model.evaluation import calibration_error
from scenejax.recipes.few_labels import few_label_pipeline
from scenejax.recipes.pretrained import PretrainedRecipe
from scenejax.stages.compose import Chain, fit_part
from scenejax.stages.head import Head
from scenejax.stages.settings import require, require_whole
from scenejax.tuning.journal import Journal


@dataclass(frozen=True)
class FewLabelStudy(Study):
    """Each draw has its own test images, which are never in its pool.

    Attributes:
        labels: The numbers of labels a class to measure at. Chosen labels are that many on average.
        peers: Backbones to try on random labels, under a linear probe and under a kernel ELM.
        about: As for `sj.train`.
        tail: The largest class keeps this many times as large a share of its images as the smallest.
        strangers: This share of the classes stays in the pool, but is neither named nor tested.
    """

    needs_validation: ClassVar[bool] = False

    labels: tuple[int, ...] = (0, 1, 2, 5)
    draws: int = 5
    peers: tuple[str, ...] = ("dinov2_base", "siglip2_base")
    about: str | None = None
    tail: float = 1.0
    strangers: float = 0.0

    def check(self) -> None:
        require_whole(self, "draws")
        are_counts = all(isinstance(count, int) and count >= 0 for count in self.labels)
        require(self, "labels", bool(self.labels) and are_counts, "whole numbers from 0")
        require(self, "tail", self.tail >= 1, "1 or more")
        require(self, "strangers", 0 <= self.strangers <= 0.5, "from 0 to 0.5")
        for name in self.peers:
            PretrainedRecipe((name,))

    def summary(self, results: Results) -> str:
        return few_label_table(results)

    def perform(self, images: Data, parts: Parts, folder: Path) -> Outcome:
        journal, key = Journal(folder), jax.random.key(self.seed)
        pipelines = {name: PretrainedRecipe((name,)).pipeline() for name in self.peers}
        pipelines[""] = few_label_pipeline(about=self.about)
        fronts = {name: Chain(pipeline.parts[:-1]) for name, pipeline in pipelines.items()}
        features = {name: f.transform(f.fit(key, images)[0], images).cached() for name, f in fronts.items()}
        rows = []
        for draw in range(self.draws):
            rows += journal.once(f"draw {draw}", partial(list, self._draw(draw, features, pipelines)))
            logging.getLogger(__name__).info("Draw %d of %d is done.", draw + 1, self.draws)
        return {"seconds": journal.seconds, "scores": rows, "draws": self.draws}, few_label_page

    def _pool_and_test(self, features: Data, draw: int) -> tuple[Data, Data]:
        """The same rows for every backbone."""
        train, validation, test = self.data.split(features, self.seed + draw)
        random, classes = np.random.default_rng([self.seed, draw]), len(features.classes)
        shares = random.permutation(np.geomspace(1, 1 / self.tail, classes))
        strangers = random.permutation(classes)[: round(self.strangers * classes)]
        pool, test = (
            with_strangers(with_long_tail(part, shares, random), strangers).cached()
            for part in (train.join(validation), test)
        )
        return pool, test.labelled()

    def _draw(self, draw: int, features: dict[str, Data], pipelines: dict[str, Chain]) -> Iterator[Results]:
        key, head = jax.random.key(self.seed + draw), cast(FewLabelELM, pipelines[""].head)
        parts = {name: self._pool_and_test(data, draw) for name, data in features.items()}
        pool, test = parts[""]
        chosen, nobody = chosen_rows(key, head, pool, max(self.labels)), np.zeros(0, int)
        for count in self.labels:
            score = partial(_score, key, draw, count)
            if count == 0:
                yield score("With names", replace(head, pool_gain=0, balance=0), revealed(pool, nobody), test)
                yield score("With names and the pool", head, revealed(pool, nobody), test)
                continue
            rows = random_rows(pool, count, np.random.default_rng([self.seed, draw, count]))
            for name in self.peers:
                few, own_test = parts[name][0].take(rows), parts[name][1]
                yield score(f"{name}, linear probe", linear_probe(pipelines[name]).head, few, own_test)
                yield score(f"{name}, kernel ELM", pipelines[name].head, few, own_test)
            asked = revealed(pool, chosen[: count * len(pool.classes)])
            yield score("Random labels alone", replace(head, names=False), pool.take(rows), test)
            yield score("With names", head, pool.take(rows), test)
            yield score("With names and the pool", head, revealed(pool, rows), test)
            yield score("Chosen labels, with names", head, asked.labelled(), test)
            yield score("Chosen labels, with names and the pool", head, asked, test)


def _score(
    key: jax.Array, draw: int, count: int, method: str, head: Head, train: Data, test: Data
) -> Results:
    state, info = fit_part(head, key, train)
    chances = head.settled(info).probabilities(head.transform(state, test).array(), test.task)
    correct = chances.argmax(1) == test.labels
    figures = {
        "accuracy": float(correct.mean()),
        "calibration_error": calibration_error(chances.max(1), correct),
    }
    return {"method": method, "labels": count, "draw": draw, **figures}
