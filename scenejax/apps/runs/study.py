"""What every study of labelled images does around its own work: the split, and the facts about it."""

import json
import logging
import os
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from scenejax.data import NAMED_SETS, Data
from scenejax.data.splits import require_classes
from scenejax.errors import InputError
from scenejax.model.evaluation import Evaluation
from scenejax.report.page import Example
from scenejax.runtime.atomic import write_json, write_text
from scenejax.runtime.hosts import from_first, is_first_host
from scenejax.apps.runs.experiment import Experiment, Outcome, Results
from scenejax.apps.runs.protocol import Protocol
from scenejax.apps.runs.stored_split import IMAGES, SPLIT, Parts, StoredSplit, inventory


@dataclass(frozen=True)
class Study(Experiment):
    """An experiment on a split of labelled images."""

    needs_validation: ClassVar[bool] = True
    uses_every_image: ClassVar[bool] = True

    data: Protocol = field(default_factory=Protocol)

    def check(self) -> None:
        """Refuses what would fail later, such as missing files."""

    def images(self) -> Data:
        require_classes(images := self.data.load())
        if unused := int((~images.is_labelled).sum()):
            logging.getLogger(__name__).warning("The %d images without a label are not used.", unused)
        return images.labelled()

    def parts(self, images: Data) -> Parts:
        parts = Parts(*self.data.split(images, self.seed))
        if self.needs_validation and not len(parts.validation):
            raise InputError("This experiment needs validation images: the validation share must be above 0.")
        return parts

    def perform(self, images: Data, parts: Parts, folder: Path) -> Outcome:
        """The study's own work, on all the `images` or on their `parts`."""
        raise NotImplementedError

    def run(self, workdir: str | os.PathLike) -> Results:
        began, images = time.monotonic(), self.images()
        stored = from_first(lambda: StoredSplit.read(Path(workdir).expanduser()))
        if stored and stored.inventory is None and images.declared_groups is not None:
            # Runs of format 1 knew no near-copies, and their journals rest on the folds that this gave.
            images = replace(images, groups=images.declared_groups)
        parts, changes = self.parts(images), []
        if stored and (stored.inventory is not None or not stored.holds(parts)):
            changes = stored.changes(images, self.uses_every_image)
            if not changes and not stored.holds(parts):
                parts = Parts.named(images, stored.files)
        self.check()

        def work(folder: Path) -> Outcome:
            if is_first_host() and not (stored and stored.holds(parts)):
                write_json(folder / SPLIT, parts.files())
            if is_first_host() and not stored:
                write_text(folder / IMAGES, json.dumps(inventory(images)))
            facts = self._data_facts(*parts)
            logging.getLogger(__name__).info(facts["summary"])
            results, page = self.perform(images, parts, folder)
            return results | {"data": facts}, page

        return self.in_run_folder(workdir, parts.digests() | {"all": images.digest}, work, began, changes)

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
        counts = (
            f"{len(train)} training{held} and {len(test)} test" if len(test) else len(train) + len(validation)
        )
        unlabelled = int((~train.is_labelled).sum())
        dropped += f" {unlabelled} of them have no label." if unlabelled else ""
        named = NAMED_SETS.get(self.data.source)
        return {
            "source": self.data.source,
            "credit": named and named.credit,
            "classes": train.classes,
            "scale": self.data.scale,
            "train": len(train),
            "validation": len(validation),
            "unlabelled": unlabelled,
            "dropped_copies": train.dropped,
            "skipped": train.skipped,
            "summary": f"{counts} images in "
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
