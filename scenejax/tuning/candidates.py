"""From a point of a space to the pipeline that a trial trains."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from scenejax.errors import InputError
from scenejax.stages.base import Shape
from scenejax.stages.compose import Chain
from scenejax.stages.registry import to_json
from scenejax.stages.solved import Solved
from scenejax.stages.trained import SEGMENT, Trained
from scenejax.swarm.space import Space
from scenejax.tuning.effort import Effort


def described(value: Any) -> Any:
    """A stage or a setting as JSON. One that cannot be saved goes by its `repr`."""
    try:
        return to_json(value)
    except InputError:
        return repr(value)


def trial_key(pipeline: Any) -> str:
    """What a trial is looked up by: the registered names of its stages, and all their settings."""
    return json.dumps(described(pipeline), sort_keys=True)


@dataclass(frozen=True)
class Candidate:
    """A pipeline in three parts: a `prefix` that trials share, a `network` that is halved, and the `rest`.

    Without a network, `rest` is simply fitted.
    """

    prefix: Chain
    name: str
    network: Trained | None
    rest: Chain

    @property
    def pipeline(self) -> Chain:
        network = () if self.network is None else ((self.name, self.network),)
        return Chain((*self.prefix.parts, *network, *self.rest.parts))

    @cached_property
    def key(self) -> str:
        return trial_key(self.pipeline)

    @property
    def front(self) -> Chain:
        """All that comes before `rest`, in the form in which a trial fits it."""
        return self.prefix if self.network is None else Chain((*self.shared.parts, (self.name, self.network)))

    @property
    def shared(self) -> Chain:
        """All that comes before the network's first weight."""
        front = self.network and self.network.front
        return self.prefix if front is None else Chain((*self.prefix.parts, (f"{self.name} front", front)))


@dataclass(frozen=True)
class Family:
    """All the candidates that a space makes of a pipeline, for inputs of one shape."""

    pipeline: Chain
    space: Space
    effort: Effort
    shape: Shape

    def check(self) -> None:
        """Refuses a mistyped name or a bound that a stage does not allow, before any training."""
        for settings in self.space.extremes():
            self.whole(settings)

    @property
    def can_leave_one_out(self) -> bool:
        """Whether every candidate is features that saw no label, and a head that scores itself."""
        candidates = [self.candidate(settings) for settings in self.space.extremes()]
        return all(
            each.network is None
            and not each.prefix.uses_labels
            and isinstance(each.rest.parts[0][1], Solved)
            and each.rest.chooses
            for each in candidates
        )

    def whole(self, settings: dict[str, Any]) -> Chain:
        """The pipeline with these settings, repaired where the images are too small for them."""
        return self.pipeline.with_settings(settings).suited_to(self.shape)

    def repaired(self, settings: dict[str, Any]) -> dict[str, Any]:
        whole = self.whole(settings)
        return {name: whole.setting(name) for name in settings}

    def candidate(self, settings: dict[str, Any]) -> Candidate:
        parts = self.whole(settings).parts
        first = min(self.pipeline.names.index(path.partition(".")[0]) for path in self.space.names)
        for position in reversed(range(first, len(parts))):
            name, stage = parts[position]
            if isinstance(stage, Trained):
                steps = min(self.effort.steps or max(stage.steps // 5, SEGMENT), stage.steps)
                # A searched setting must count in the trial, even one that trials would cut down.
                own = [path.partition(".")[2] for path in self.space.names if path.startswith(f"{name}.")]
                trial = stage.for_trial(steps).with_settings(
                    {setting: stage.setting(setting) for setting in own}
                )
                return Candidate(Chain(parts[:position]), name, trial, Chain(parts[position + 1 :]))
        return Candidate(Chain(parts[:-1]), "", None, Chain(parts[-1:]))

    def largest(self, name: str) -> dict[str, Any]:
        """The top of the range of each of a network's paddable settings."""
        stages = [self.whole(settings)[name] for settings in self.space.extremes()]
        largest: dict[str, Any] = {}
        for stage in stages:
            for setting in stage.paddable if isinstance(stage, Trained) else ():
                largest[setting] = max(largest.get(setting, 0), getattr(stage, setting))
        return largest
