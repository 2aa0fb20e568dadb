"""The page and the closing table of a two-stage search, made from its `results.json`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from experiments.common.verdict import paired_verdict
from scenejax.display.embedding import Picture
from scenejax.display.plots import confusion_figure, convergence_figure
from scenejax.report.page import Example, Table, render, terminal_text, time_taken

_CROP = 96
_TITLES = {"mpso": "Searched", "start_network": "Start network, no search"}


class Crops(NamedTuple):
    """One image before and after restoration, with the PSNR of the whole of each."""

    before: Picture
    after: Picture
    original: Picture
    psnr_before: float
    psnr_after: float


def mpso_page(results: dict[str, Any], crops: Sequence[Crops], mistakes: Sequence[Example]) -> str:
    """The content of `report.html`."""
    return render(
        Path(__file__).with_name("mpso.html"),
        results=results,
        methods=_method_rows(results),
        findings=findings(results),
        convergence=convergence_figure(results["search"]["trials"]),
        confusion=confusion_figure(np.array(results["test"]["confusion"]), results["data"]["classes"]),
        crops=[Crops(_centre(a), _centre(b), _centre(c), *psnr) for a, b, c, *psnr in crops],
        mistakes=mistakes,
    )


def closing_table(results: dict[str, Any]) -> str:
    """What the terminal shows at the end."""
    rows = _method_rows(results)
    lines = [[name, *(row[name] for row in rows.values())] for name in next(iter(rows.values()))]
    return terminal_text([Table(["", *rows], lines)], findings(results))


def findings(results: dict[str, Any]) -> list[str]:
    """Whether searching and restoring helped, in plain sentences."""
    sentences = []
    if gain := results.get("fisher_gain"):
        test = results["test"]
        sentences += [
            "The saved model scores {:.1%} (95% interval {:.1%} to {:.1%}). ".format(
                test["accuracy"], *test["interval"]
            )
            + "In it, Fisher vectors vote beside the searched network, which the table shows alone.",
            paired_verdict("The saved model", "the searched network alone", gain, test["images"]),
        ]
    if gain := results.get("gain"):
        sentences.append(
            paired_verdict("The searched model", "the start network", gain, results["test"]["images"])
        )
    restoration = results["restoration"]
    verdict, outcome = ("beat", "keeps it") if restoration["used"] else ("did not beat", "leaves it out")
    sentences.append(
        f"The SRCNN {verdict} no restoration: {restoration['validation_accuracy']:.1%} against "
        f"{restoration['validation_accuracy_without']:.1%} on {results['data']['validation']} validation "
        f"images, so the model {outcome}."
    )
    kept, without = restoration["validation_accuracy"], restoration["validation_accuracy_without"]
    if abs(kept - without) < np.sqrt(kept * (1 - kept) / results["data"]["validation"]):
        sentences[-1] += " That gap is smaller than one standard error."
    sentences.append(time_taken(results))
    if results["search"]["stopped_by_clock"]:
        sentences.append("The machine fell behind the plan for the time budget, so some work was left out.")
    return sentences


def _method_rows(results: dict[str, Any]) -> dict[str, dict[str, str]]:
    def row(method: dict[str, Any]) -> dict[str, str]:
        restore, features, head = (
            method["stages"][name]["settings"] for name in ("restore", "features", "head")
        )
        layer = f"{head['kernel']} kernel" if head["kernel"] else f"{head['hidden']} hidden units"
        return {
            "Test accuracy": f"{method['accuracy']:.1%}",
            "95% interval": "{:.1%} to {:.1%}".format(*method["interval"]),
            "SRCNN": "{size1}-{size2}-{size3}, {count1} and {count2} filters".format(**restore)
            if restore
            else "none",
            "DCNN": f"{features['depth']} blocks",
            "First block": "{width} kernels, {kernel}×{kernel}, stride {stride}".format(**features),
            "Training": "{steps} steps, rate {learning_rate:g}".format(**features),
            "ELM": f"{layer}, ridge {head['ridge']:g}",
        }

    return {_TITLES[name]: row(method) for name, method in results["methods"].items()}


def _centre(picture: Picture) -> Picture:
    top, left = (max(length - _CROP, 0) // 2 for length in picture.shape[:2])
    return picture[top : top + _CROP, left : left + _CROP]
