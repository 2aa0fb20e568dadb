"""What a user can do to get a better model, from its `results.json`."""

import shlex
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

_PAIRS_SHOWN, _MOST_NAMED_CLASSES = 3, 40


class Step(NamedTuple):
    text: str
    command: str = ""


def next_steps(results: dict[str, Any]) -> list[Step]:
    steps = [Step(text) for text in _confusions(results)] if "test" in results else []
    if doubted := len(results.get("doubted_labels", ())):
        steps.append(Step(f"Look at the labels above that may be wrong: there are {doubted}."))
    return [*steps, _labelling_more(results["data"], bool(results.get("unlabelled_from")))]


def _labelling_more(data: dict[str, Any], has_other_pile: bool) -> Step:
    """A page gets passed around, so the command names the data without the folders above it."""
    source, classes = PurePath(data["source"]).name or ".", data["classes"]
    source = "./" * source.startswith("-") + source
    table = source if PurePath(source).suffix.lower() in (".csv", ".tsv") else "labels.csv"
    pile = source if data.get("unlabelled") and not has_other_pile else "FOLDER"
    command = ["scenejax", "label", pile, "--out", table]
    if len(classes) <= _MOST_NAMED_CLASSES and not any(":" in name for name in classes):
        command.append(f"--classes={(';' if any(',' in name for name in classes) else ',').join(classes)}")
    place = f"Run this beside {source}" + ", with a folder of more images for FOLDER" * (pile == "FOLDER")
    return Step(
        f"Label more images, on a page that asks for the most useful first. {place}:", shlex.join(command)
    )


def _confusions(results: dict[str, Any]) -> list[str]:
    confusion, classes = np.array(results["test"]["confusion"]), results["data"]["classes"]
    both_ways, sizes = np.triu(confusion + confusion.T, 1), confusion.sum(1)
    worst = np.argsort(-both_ways, axis=None, kind="stable")[:_PAIRS_SHOWN]
    sentences = [
        f"{classes[one]} and {classes[other]} are confused in {both_ways[one, other]} of their "
        f"{sizes[one] + sizes[other]} scored images."
        for one, other in zip(*np.unravel_index(worst, confusion.shape), strict=True)
        if both_ways[one, other]
    ]
    if not sentences:
        return ["No two classes were confused."]
    return [*sentences, "Label more images of those classes, or merge two if you need not tell them apart."]
