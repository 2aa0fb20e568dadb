"""The page and the closing table of one model's test, made from its `results.json`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scenejax.display.plots import confusion_figure, convergence_figure
from scenejax.model.heat import HeatMap
from scenejax.report.next_steps import next_steps
from scenejax.report.page import Example, Table, render, terminal_text, time_taken

MOST_LISTED_CLASSES = 40
_FEW_TEST_IMAGES = 100
_HOW = {
    "cross-validation": "This is an estimate by {folds}-fold cross-validation: each image was scored by a "
    "classifier that saw neither it nor its copies. The saved model was trained on every label.",
    "held-out images": "The test images were set aside at random. The saved model never saw them.",
    "given test split": "The test images are the ones that you gave.",
}


def knowledge_used(results: dict[str, Any]) -> list[str]:
    """What a few-label model learned from, besides its labels."""
    facts, sentences = results.get("few_labels", {}), []
    if facts.get("unlabelled"):
        counts = f"{facts['labelled']} labelled and {facts['unlabelled']} unlabelled"
        sentences.append(f"The model learned from {counts} images.")
    if "about" in facts:
        sentences.append(f"It compared the images with the class names, taking each for {facts['about']}.")
    if "about" in facts and facts["labelled"]:
        sentences.append(f"The labels gave the names a weight of {facts['trust_in_names']:.2f}, out of 1.")
    return sentences


def _caveats(results: dict[str, Any]) -> list[str]:
    test = results["test"]
    sentences: list[str] = []
    if "folds" not in test:
        return sentences
    if results["data"].get("unlabelled"):
        sentences.append(
            "The estimate rests on the labelled images alone. Unless they were drawn at random, they are not "
            "typical: scenejax asks for hard ones, which can make the figure far too low. For a fair one, "
            "use 'Check accuracy' on the labelling page, or label the images that `scenejax suggest "
            "--random` lists and give that table as --test."
        )
    if unscored := test.get("unscored_classes"):
        sentences.append(
            f"It leaves out the classes with fewer than two different labelled images: {len(unscored)}, "
            f"such as {unscored[0]!r}."
        )
    return sentences


def _findings(results: dict[str, Any]) -> list[str]:
    test = results["test"]
    sure = (
        ""
        if test["accuracy_when_sure"] is None
        else f", and right about {test['accuracy_when_sure']:.1%} of the rest"
    )
    sentences = [
        *([_HOW[test["estimated_by"]].format(**test)] if "estimated_by" in test else []),
        *_caveats(results),
        f"With each class counting alike, the accuracy is {test['balanced_accuracy']:.1%}.",
        f"The model is unsure of {test['unsure']:.1%} of these images{sure}.",
        f"Its confidence is off by {100 * test['calibration_error']:.1f} points on average.",
    ]
    if test["images"] < _FEW_TEST_IMAGES:
        sentences.append(f"With only {test['images']} images to score, these figures are rough.")
    return [*sentences, *knowledge_used(results), time_taken(results)]


def scored_table(results: dict[str, Any]) -> str:
    test = results["test"]
    scored = [name for name, row in test["per_class"].items() if row["images"]]
    weakest = sorted(scored, key=lambda name: test["per_class"][name]["recall"])[:MOST_LISTED_CLASSES]
    rows = [
        [name, f"{row['precision']:.1%}", f"{row['recall']:.1%}", str(row["images"])]
        for name, row in test["per_class"].items()
        if name in weakest
    ]
    title = "Class" if len(rows) == len(scored) else "Weakest classes"
    headline = "Accuracy {:.1%} on {} {} images (95% interval {:.1%} to {:.1%}).".format(
        test["accuracy"], test["images"], "cross-validated" if "folds" in test else "test", *test["interval"]
    )
    return terminal_text(
        [Table([title, "Precision", "Recall", "Images"], rows)], [headline, *_findings(results)]
    )


def scored_page(
    results: dict[str, Any],
    mistakes: Sequence[Example],
    explained: Sequence[tuple[Example, HeatMap]],
    doubted: Sequence[Example] | None = None,
) -> str:
    return render(
        "scored.html",
        results=results,
        findings=_findings(results),
        confusion=confusion_figure(np.array(results["test"]["confusion"]), results["data"]["classes"]),
        convergence="search" in results and convergence_figure(results["search"]["trials"]),
        mistakes=mistakes,
        explained=explained,
        doubted=doubted,
        next_steps=next_steps(results),
    )
