"""What a search gives back."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from tabulate import tabulate

from scenejax.display.embedding import figure_html
from scenejax.model.fitted import Model
from scenejax.stages.base import Stage
from scenejax.tuning.effort import Effort
from scenejax.tuning.level import Settings, Trial


class Restoration(NamedTuple):
    """The best restorer against none, by the validation accuracy of the best classifier behind each."""

    restorer: Stage
    accuracy: float
    accuracy_without: float

    @property
    def helps(self) -> bool:
        return self.accuracy > self.accuracy_without


@dataclass(frozen=True, eq=False, repr=False)
class Found:
    """The winner of a search, and how it was found.

    Attributes:
        model: The winner, trained on training plus validation images. It is its trial's own model if there
            was no time for that, or if that training diverged or scored lower on the validation images.
        settings: Its searched settings.
        score: Its validation score after a trial's short training. Having been chosen, it is optimistic.
        trials: Every particle of every generation.
        plan: What each swarm was given, within any time budget.
        seconds: The time taken, with the final training.
        stopped_by_clock: The machine fell behind the plan for a time budget, so planned work was left out.
        restoration: From a two-stage search: whether restoring helped.
        baseline: From a two-stage search, if asked for: the start pipeline, trained as the winner was.
    """

    model: Model
    settings: Settings
    score: float
    trials: tuple[Trial, ...]
    plan: dict[str, Effort]
    seconds: float
    stopped_by_clock: bool
    restoration: Restoration | None = None
    baseline: Model | None = None

    def to_json(self) -> dict[str, Any]:
        def plain(settings: Settings) -> Settings:
            return {
                k: v if v is None or isinstance(v, str | int | float) else repr(v)
                for k, v in settings.items()
            }

        return {
            "settings": plain(self.settings),
            "validation_score": self.score,
            "plan": {name: asdict(effort) for name, effort in self.plan.items()},
            "seconds": self.seconds,
            "stopped_by_clock": self.stopped_by_clock,
            "trials": [trial._replace(settings=plain(trial.settings))._asdict() for trial in self.trials],
        }

    def __repr__(self) -> str:
        return "\n\n".join(self._summary("simple"))

    def _repr_html_(self) -> str:
        from scenejax.display.plots import convergence_figure

        return "<p>{}</p>{}".format(*self._summary("html")) + figure_html(
            convergence_figure(self.to_json()["trials"])
        )

    def _summary(self, style: str) -> tuple[str, str]:
        headline = (
            f"Best of {len(self.trials)} trials, in {self.seconds:.0f} s: validation score {self.score:.4g}"
        )
        rows = [(name, repr(value)) for name, value in self.settings.items()]
        return headline, tabulate(rows, ["Setting", "Value"], style)
