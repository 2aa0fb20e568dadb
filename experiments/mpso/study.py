"""The MPSO paper's experiment: search, train the winner, and score it once."""

import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import jax
import numpy as np

from experiments.common.scene_kinds import accuracy_by_kind
from experiments.mpso.page import Crops, closing_table, mpso_page
from scenejax.apps.runs.experiment import Outcome, Results
from scenejax.apps.runs.study import Parts, Study, examples
from scenejax.data import Data
from scenejax.data.sets.named import locate
from scenejax.methods.restore.fidelity import luma_psnr
from scenejax.methods.restore.srcnn import SRCNN
from scenejax.methods.sparse.fisher import FisherVectors
from scenejax.model.evaluation import evaluate, paired_difference
from scenejax.model.fitted import Model
from scenejax.model.storage import load, save
from scenejax.recipes.fisher import with_fisher_vote
from scenejax.recipes.mpso import MPSORecipe
from scenejax.report.page import Example
from scenejax.runtime.hosts import is_first_host
from scenejax.stages.registry import to_json
from scenejax.tuning.found import Found

_CROPS = 4
_MISTAKES = 12
_NETWORK = "network"


@dataclass(frozen=True)
class MPSOStudy(Study):
    """The paper's method is `method`.

    Attributes:
        fisher_gaussians: Fisher vectors with this many Gaussians vote beside the winner, if their held-out
            score reaches that of its trial. `None` leaves them out, and so does a time budget.
    """

    spans_hosts: ClassVar[bool] = True

    method: MPSORecipe = field(default_factory=MPSORecipe)
    fisher_gaussians: int | None = None

    def __post_init__(self) -> None:
        if self.method.minutes is not None:
            object.__setattr__(self, "fisher_gaussians", None)

    def check(self) -> None:
        if self.fisher_gaussians is not None:
            FisherVectors(self.fisher_gaussians)
        if self.method.restore.photos:
            locate(self.method.restore.photos)

    def perform(self, images: Data, parts: Parts, folder: Path) -> Outcome:
        key = jax.random.key(self.seed)
        if is_first_host() and (folder / _NETWORK).exists():
            # A run was killed after the vote had taken the place of the search's own model.
            save(load(folder / _NETWORK), folder / "model", overwrite=True)
        found = self.method.search(key, parts.train, parts.validation, folder)
        began = time.monotonic()
        restoration, crops = _restoration(key, found, parts.train, parts.test)
        model = found.model
        if self.fisher_gaussians is not None:
            data = parts.train.join(parts.validation)
            model = with_fisher_vote(key, model, data, self.fisher_gaussians, found.score)
        if model is not found.model:
            save(found.model, folder / _NETWORK, overwrite=True)
            save(model, folder / "model", overwrite=True)
        scores, mistakes = _scores(found, model, parts.test)
        seconds = found.seconds + time.monotonic() - began
        results = {"seconds": seconds, **scores, "restoration": restoration, "search": found.to_json()}
        return results, partial(mpso_page, crops=crops, mistakes=mistakes)

    def summary(self, results: Results) -> str:
        return closing_table(results)


def _scores(found: Found, saved: Model, test: Data) -> tuple[dict[str, Any], list[Example]]:
    def method(model: Model, accuracy: float, interval: tuple[float, float]) -> dict[str, Any]:
        stages = {name: to_json(stage) for name, stage in model.pipeline.parts}
        return {"accuracy": accuracy, "interval": interval, "stages": stages}

    winner = evaluate(found.model, test)
    final = winner if saved is found.model else evaluate(saved, test)
    scores: dict[str, Any] = {"test": final.to_json(), "by_kind": accuracy_by_kind(final)}
    if final is not winner:
        scores["fisher_gain"] = paired_difference(final, winner)._asdict()
    scores["methods"] = {"mpso": method(found.model, winner.accuracy, winner.interval)}
    if found.baseline is not None:
        start = evaluate(found.baseline, test)
        scores["methods"]["start_network"] = method(found.baseline, start.accuracy, start.interval)
        scores["gain"] = paired_difference(winner, start)._asdict()
    return scores, examples(final, test, final.mistakes(_MISTAKES))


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
