"""What the studies that compare methods share."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from experiments.common.comparison_page import comparison_page, comparison_table
from scenejax.apps.runs.experiment import Results
from scenejax.apps.runs.stored_split import SPLIT
from scenejax.apps.runs.study import Parts, Study, examples
from scenejax.data.dataset import Data
from scenejax.model.evaluation import Evaluation
from scenejax.runtime.atomic import write_json
from scenejax.runtime.run_folder import read_json
from scenejax.stages.settings import require, require_whole

_SHOWN = 12


@dataclass(frozen=True)
class Comparison(Study):
    """A study whose first method is the one kept as the model.

    Attributes:
        few_labels: Also train on this many labels a class, drawn from the first split's training part.
        draws: How many times each number is drawn.
    """

    few_labels: tuple[int, ...] = ()
    draws: int = 10

    def __post_init__(self) -> None:
        require_whole(self, "draws", least=2)
        whole = all(isinstance(count, int) and count > 0 for count in self.few_labels)
        require(self, "few_labels", whole, "whole numbers above 0")

    def summary(self, results: Results) -> str:
        return comparison_table(results)

    def repeated(self, images: Data, first: Parts, count: int, folder: Path) -> list[Parts]:
        """`count` random splits, or the one that came with the data. The run folder keeps them."""
        with suppress(KeyError, IndexError):  # The folder lists none yet, or files were renamed.
            return [first, *(Parts.named(images, files) for files in read_json(folder / SPLIT)["repeats"])]
        others = [Parts(*self.data.split(images, self.seed + number)) for number in range(1, count)]
        if others and np.array_equal(first.test.names, others[-1].test.names):
            others = []
        write_json(folder / SPLIT, first.files() | {"repeats": [parts.files() for parts in others]})
        return [first, *others]

    @staticmethod
    def page(title: str, evaluation: Evaluation, test: Data) -> Callable[..., str]:
        samples = examples(evaluation, test, np.unique(np.linspace(0, len(test) - 1, _SHOWN).astype(int)))
        mistakes = examples(evaluation, test, evaluation.mistakes(_SHOWN))
        return partial(comparison_page, title=title, samples=samples, mistakes=mistakes)
