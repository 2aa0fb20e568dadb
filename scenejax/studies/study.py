"""What every study of labelled images does around its own work: the split, and the facts about it."""

import logging
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from scenejax.data import NAMED_SETS, Data
from scenejax.errors import InputError
from scenejax.model.evaluation import Evaluation
from scenejax.report.page import Example
from scenejax.runtime.atomic import write_json
from scenejax.runtime.hosts import is_first_host
from scenejax.studies.experiment import Experiment, Outcome, Results
from scenejax.studies.protocol import Protocol


class Parts(NamedTuple):
    train: Data
    validation: Data
    test: Data

    def files(self) -> dict[str, list[str]]:
        return {name: part.names.tolist() for name, part in self._asdict().items()}


@dataclass(frozen=True)
class Study(Experiment):
    """An experiment on a split of labelled images."""

    needs_validation: ClassVar[bool] = True

    data: Protocol = field(default_factory=Protocol)

    def check(self) -> None:
        """Refuses what would fail later, such as missing files."""

    def parts(self, images: Data) -> Parts:
        parts = Parts(*self.data.split(images, self.seed))
        if self.needs_validation and not len(parts.validation):
            raise InputError("This experiment needs validation images: the validation share must be above 0.")
        return parts

    def perform(self, images: Data, parts: Parts, folder: Path) -> Outcome:
        """The study's own work, on all the `images` or on their `parts`."""
        raise NotImplementedError

    def run(self, workdir: str | os.PathLike) -> Results:
        began, images = time.monotonic(), self.data.load()
        parts = self.parts(images)
        self.check()

        def work(folder: Path) -> Outcome:
            if is_first_host():
                write_json(folder / "split.json", parts.files())
            facts = self._data_facts(*parts)
            logging.getLogger(__name__).info(facts["summary"])
            results, page = self.perform(images, parts, folder)
            return results | {"data": facts}, page

        return self.in_run_folder(
            workdir, {name: part.digest for name, part in parts._asdict().items()}, work, began
        )

    def _data_facts(self, train: Data, validation: Data, test: Data) -> dict[str, Any]:
        height, width, channels = train.shape
        degraded = "as they came" if self.data.scale == 1 else f"degraded at scale {self.data.scale:g}"
        dropped = (
            f" {train.dropped} training images were dropped, as copies of test images or of their group."
            if train.dropped
            else ""
        )
        dropped += f" {len(train.skipped)} unreadable files were skipped." if train.skipped else ""
        held = f", {len(validation)} validation" if len(validation) else ""
        named = NAMED_SETS.get(self.data.source)
        return {
            "source": self.data.source,
            "credit": named and named.credit,
            "classes": train.classes,
            "scale": self.data.scale,
            "train": len(train),
            "validation": len(validation),
            "dropped_copies": train.dropped,
            "skipped": train.skipped,
            "summary": f"{len(train)} training{held} and {len(test)} test images in "
            f"{len(train.classes)} classes: {height}×{width} {'grey' if channels == 1 else 'colour'}, "
            f"{degraded}.{dropped}",
        }


def examples(evaluation: Evaluation, test: Data, rows: Any) -> list[Example]:
    """Test images with their true and predicted classes, for a page."""
    truths, predictions = evaluation.labels[rows], evaluation.predictions[rows]
    return [
        Example(image, name, evaluation.classes[truth], evaluation.classes[prediction])
        for image, name, truth, prediction in zip(
            test.stored(rows), test.names[rows], truths, predictions, strict=True
        )
    ]
