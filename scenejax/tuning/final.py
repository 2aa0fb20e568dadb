"""A search's final models. Each is trained for longer than its trial was, or else is that trial's own."""

import logging
import threading
from collections.abc import Mapping
from typing import NamedTuple

from scenejax.model.fitted import Model, fit, model_of
from scenejax.model.storage import load, save
from scenejax.runtime.hosts import from_first
from scenejax.runtime.threads import in_parallel
from scenejax.stages.compose import Chain
from scenejax.stages.registry import from_json, to_json
from scenejax.stages.trained import SEGMENT, Diverged
from scenejax.tuning.candidates import Candidate
from scenejax.tuning.session import Session

# Training again from nothing is worth its risk only with this many times a trial's steps, or with all.
_LEAST_GAIN = 2


class Finalist(NamedTuple):
    """A pipeline to train in full, the trial that stood for it, and a validation score that it must reach."""

    pipeline: Chain
    trial: Candidate
    score: float | None = None

    def with_share(self, share: float) -> Chain:
        """With a share of the searched network's steps. Networks in front keep all, as in the trial."""
        if self.trial.network is None or share == 1:
            return self.pipeline
        path = f"{self.trial.name}.steps"
        steps = int(share * self.pipeline.setting(path)) // SEGMENT * SEGMENT
        return self.pipeline.with_settings({path: steps})

    def gains_from(self, share: float) -> bool:
        if self.trial.network is None or share == 1:
            return share == 1
        steps = self.with_share(share).setting(f"{self.trial.name}.steps")
        return steps >= _LEAST_GAIN * self.trial.network.steps


def final_models(session: Session, finalists: Mapping[str, Finalist]) -> dict[str, Model]:
    """Trains on training plus validation images. Each model is kept in the run folder under its name."""
    least, most = (
        sum(session.costs.final(each.with_share(share)) for each in finalists.values()) for share in (0, 1)
    )
    share, scorer = session.budget.final_share(least, most), session.scorer
    data, validation = session.data.with_validation_joined(), scorer.data.validation
    # Without validation images a trial saw only a sample, and cannot stand in for the final fit.
    retrained = [name for name, each in finalists.items() if each.gains_from(share) or validation is None]
    if len(retrained) == len(finalists):
        scorer.prefixes.release_data()

    one_at_a_time = threading.Lock()

    def train(name: str) -> Model:
        finalist, cause = finalists[name], "No time is left for a longer training. Allow more minutes"
        if validation is None:
            return fit(session.fit_key, finalist.pipeline, data)
        if name in retrained:
            try:
                model = fit(session.fit_key, finalist.with_share(share), data)
            except Diverged:
                cause = "The final training diverged"
            else:
                # It has now seen these images, so a lower score means that its training went wrong.
                if finalist.score is None or model.pipeline.score(model.state, validation) >= finalist.score:
                    return model
                cause = "The final training scored below its trial on the validation images"
        logging.getLogger(__name__).warning("%s. The %s has the weights of its trial.", cause, name)
        with one_at_a_time:
            return model_of(finalist.trial.pipeline, *scorer.prefixes.fitted(finalist.trial), data)

    def stored(name: str) -> Model:
        folder = session.journal.folder and session.journal.folder / name
        if folder and folder.exists():
            return load(folder)
        model = train(name)
        if folder:
            save(model, folder)
        return model

    models = from_first(
        lambda: in_parallel(stored, finalists),
        lambda own: [(to_json(model.pipeline), model.state, model.info) for model in own],
        lambda sent: [model_of(from_json(pipeline), state, info, data) for pipeline, state, info in sent],
    )
    session.journal.decide("seconds", lambda: session.journal.seconds)
    return dict(zip(finalists, models, strict=True))
