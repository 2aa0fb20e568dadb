"""What every study does around its own work: the split, the run folder, and the two result files."""

import logging
import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import jax

from scenejax.data import NAMED_SETS, Data
from scenejax.model.evaluation import Evaluation
from scenejax.report.page import Example
from scenejax.runtime.atomic import write_json, write_text
from scenejax.runtime.run_folder import claim, read_json
from scenejax.runtime.threads import cores
from scenejax.studies.protocol import Protocol

Results = dict[str, Any]


class Parts(NamedTuple):
    train: Data
    validation: Data
    test: Data

    def files(self) -> dict[str, list[str]]:
        return {name: part.names.tolist() for name, part in self._asdict().items()}


@dataclass(frozen=True)
class Study:
    """Everything that decides a result. `seed` chooses the split, and all that is random in training."""

    seed: int = 0
    data: Protocol = field(default_factory=Protocol)

    def check(self) -> None:
        """Refuses what would fail later, such as missing files."""

    def perform(self, parts: Parts, folder: Path) -> tuple[Results, Callable[[Results], str]]:
        """The study's own results, with their "seconds", and what makes the page from the whole results."""
        raise NotImplementedError

    def summary(self, results: Results) -> str:
        """The closing table."""
        raise NotImplementedError

    def run(self, workdir: str | os.PathLike) -> Results:
        """Writes a run folder, or goes on with it, and returns the content of its `results.json`."""
        began, log = time.monotonic(), logging.getLogger(__name__)
        parts = Parts(*self.data.split(self.data.load(), self.seed))
        self.check()
        digests = {name: part.digest for name, part in parts._asdict().items()}
        with claim(
            workdir, "config.json", {"study": type(self).__name__, **asdict(self), "digests": digests}
        ) as folder:
            if (folder / "results.json").exists():
                log.info("This run had already finished.")
                return read_json(folder / "results.json")
            write_json(folder / "split.json", parts.files())
            facts, loading = self._data_facts(*parts), time.monotonic() - began
            log.info(facts["summary"])
            results, page = self.perform(parts, folder)
            results["seconds"] += loading
            results["data"] = facts
            results["hardware"] = f"{cores()} cores, {jax.device_count()} × {jax.devices()[0].device_kind}"
            write_text(folder / "report.html", page(results))
            write_json(folder / "results.json", results)
            return results

    def _data_facts(self, train: Data, validation: Data, test: Data) -> dict[str, Any]:
        height, width, channels = train.shape
        degraded = "as they came" if self.data.scale == 1 else f"degraded at scale {self.data.scale:g}"
        dropped = f" {train.dropped} training copies of test images were dropped." if train.dropped else ""
        named = NAMED_SETS.get(self.data.source)
        return {
            "source": self.data.source,
            "credit": named and named.credit,
            "classes": train.classes,
            "scale": self.data.scale,
            "train": len(train),
            "validation": len(validation),
            "dropped_copies": train.dropped,
            "summary": f"{len(train)} training, {len(validation)} validation and {len(test)} test images in "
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
