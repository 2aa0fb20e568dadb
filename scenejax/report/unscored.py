"""The page and the closing table of a model that had no labelled image to be tested on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from scenejax.display.embedding import Picture
from scenejax.report.next_steps import next_steps
from scenejax.report.page import Table, render, terminal_text, time_taken
from scenejax.report.scored import MOST_LISTED_CLASSES, knowledge_used


class Guess(NamedTuple):
    image: Picture
    name: str
    confidence: float


class ShownClass(NamedTuple):
    name: str
    surest: list[Guess]
    least_sure: list[Guess]


def _findings(results: dict[str, Any]) -> list[str]:
    cause = "No class has two different labelled images" if results["labels"] else "No image has a label"
    return [
        f"{cause}, so the model's accuracy is not known. To measure it, label the images that `scenejax "
        "suggest --random` lists, and give that table to `scenejax evaluate`.",
        *knowledge_used(results),
        time_taken(results),
    ]


def unscored_table(results: dict[str, Any]) -> str:
    rows = [[name, str(count)] for name, count in results["guessed"].items()][:MOST_LISTED_CLASSES]
    tables = [Table(["Class", "Guessed for"], rows)] * any(results["guessed"].values())
    return terminal_text(tables, _findings(results)).lstrip()


def unscored_page(results: dict[str, Any], shown: Sequence[ShownClass]) -> str:
    return render(
        "unscored.html",
        results=results,
        findings=_findings(results),
        shown=shown,
        next_steps=next_steps(results),
    )
