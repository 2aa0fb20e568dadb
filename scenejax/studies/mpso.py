"""The MPSO paper's experiment: search, train the winner, and score it once."""

import logging
import os
import time
from dataclasses import asdict, dataclass, field
from typing import Any

import jax
import numpy as np

from scenejax.data import NAMED_SETS, Data
from scenejax.data.named import locate
from scenejax.model.evaluation import evaluate, paired_difference
from scenejax.model.fitted import Model
from scenejax.recipes.mpso import MPSORecipe
from scenejax.report.mpso import Crops, Mistake, mpso_page
from scenejax.runtime.atomic import write_json, write_text
from scenejax.runtime.run_folder import claim, read_json
from scenejax.runtime.threads import cores
from scenejax.stages.fidelity import luma_psnr
from scenejax.stages.registry import to_json
from scenejax.stages.srcnn import SRCNN
from scenejax.studies.protocol import Protocol
from scenejax.tuning.found import Found

_CROPS = 4
_MISTAKES = 12


@dataclass(frozen=True)
class MPSOStudy:
    """Everything that decides the result. `seed` chooses the split, the swarms and the weights."""

    seed: int = 0
    data: Protocol = field(default_factory=Protocol)
    method: MPSORecipe = field(default_factory=MPSORecipe)

    def run(self, workdir: str | os.PathLike) -> dict[str, Any]:
        """Writes a run folder, or goes on with it, and returns the content of its `results.json`."""
        began = time.monotonic()
        if self.method.restore.photos:
            locate(self.method.restore.photos)
        train, validation, test = self.data.prepare(self.seed)
        parts = {"train": train, "validation": validation, "test": test}
        settings = asdict(self) | {"digests": {name: part.digest for name, part in parts.items()}}
        with claim(workdir, "config.json", settings) as folder:
            if (folder / "results.json").exists():
                logging.getLogger(__name__).info("This run had already finished.")
                return read_json(folder / "results.json")
            write_json(folder / "split.json", {name: part.names.tolist() for name, part in parts.items()})
            facts = self._data_facts(train, validation, test)
            logging.getLogger(__name__).info(facts["summary"])

            loading = time.monotonic() - began
            key = jax.random.key(self.seed)
            found = self.method.search(key, train, validation, folder)
            began = time.monotonic()
            restoration, crops = _restoration(key, found, train, test)
            scores, mistakes = _scores(found, test)
            results = {
                "seconds": loading + found.seconds + time.monotonic() - began,
                **scores,
                "restoration": restoration,
                "search": found.to_json(),
                "data": facts,
                "hardware": f"{cores()} cores, {jax.device_count()} × {jax.devices()[0].device_kind}",
            }
            write_text(folder / "report.html", mpso_page(results, crops, mistakes))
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


def _scores(found: Found, test: Data) -> tuple[dict[str, Any], list[Mistake]]:
    def method(model: Model, accuracy: float, interval: tuple[float, float]) -> dict[str, Any]:
        stages = {name: to_json(stage) for name, stage in model.pipeline.parts}
        return {"accuracy": accuracy, "interval": interval, "stages": stages}

    winner = evaluate(found.model, test)
    scores: dict[str, Any] = {"test": winner.to_json()}
    scores["methods"] = {"mpso": method(found.model, winner.accuracy, winner.interval)}
    if found.baseline is not None:
        start = evaluate(found.baseline, test)
        scores["methods"]["start_network"] = method(found.baseline, start.accuracy, start.interval)
        scores["gain"] = paired_difference(winner, start)._asdict()
    rows = winner.mistakes(_MISTAKES)
    mistakes = [
        Mistake(image, test.names[row], test.classes[test.labels[row]], test.classes[winner.predictions[row]])
        for row, image in zip(rows, test.stored(rows), strict=True)
    ]
    return scores, mistakes


def _restoration(key: jax.Array, found: Found, train: Data, test: Data) -> tuple[dict[str, Any], list[Crops]]:
    """What the best SRCNN does to test images, whether or not the winner kept it."""
    verdict = found.restoration
    assert verdict is not None and isinstance(verdict.restorer, SRCNN)
    srcnn = verdict.restorer
    state = found.model.state["restore"] if verdict.helps else srcnn.fit(key, train)[0]
    poor = srcnn.with_targets(test)
    images = poor.stored(), srcnn.transform(state, poor).stored(), poor.originals().stored()
    before, after = (np.asarray(luma_psnr(side, images[2])) for side in images[:2])
    # Blank images would show nothing, so take the crops from the more detailed half.
    detailed = np.argsort(before)[: (len(before) + 1) // 2]
    shown = detailed[np.unique(np.linspace(0, len(detailed) - 1, _CROPS).astype(int))]
    facts = {
        "used": verdict.helps,
        "validation_accuracy": verdict.accuracy,
        "validation_accuracy_without": verdict.accuracy_without,
        "psnr_before": float(before.mean()),
        "psnr_after": float(after.mean()),
        "psnr_images": len(before),
        "degraded_for_psnr": test.sharp is None,
    }
    return facts, [Crops(images[0][i], images[1][i], images[2][i], before[i], after[i]) for i in shown]
