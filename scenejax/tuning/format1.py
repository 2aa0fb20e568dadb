"""Going on from a search's journal of format 1, which holds each generation's scores but no settings.

The scores are in the order in which the swarm asked, so running the swarm again recovers their settings, and
they move into the table of trials. Whoever changes what a rule asks for must keep the old rule here; the
stored journals in the tests fail until then.
"""

from typing import Any

from scenejax.stages.registry import with_current_names
from scenejax.tuning.budget import FINAL_SHARES
from scenejax.tuning.journal import Journal

_KEEPS_MODEL = "has a model of format 1"


def upgrade(journal: Journal) -> None:
    """A stored model keeps the decisions that made it. Without one, the final training is planned afresh."""
    if isinstance(plan := journal.entries.get("plan"), dict):
        journal.entries["plan"] = [plan]
    if shares := journal.entries.get("final share of steps"):
        folder = journal.folder
        if journal.decide(_KEEPS_MODEL, lambda: folder is not None and (folder / "model").exists()):
            journal.once(FINAL_SHARES, lambda: shares)


def keeps_model(journal: Journal) -> bool:
    """Whether a model is stored whose two-stage search chose among the last restorer's trials alone."""
    return journal.entries.get(_KEEPS_MODEL, False)


def take_outcomes(journal: Journal, entry: str, count: int) -> list[dict[str, Any]] | None:
    """The outcomes of the `count` new candidates of `entry`, if the journal holds them."""
    outcomes = journal.entries.pop(entry, None)
    return with_current_names(outcomes) if outcomes is not None and len(outcomes) == count else None
