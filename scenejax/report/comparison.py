"""The page and the closing table of a study that compares methods, made from its `results.json`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scenejax.report.dictionary import DictionaryPictures
from scenejax.report.page import Example, Table, render, terminal_text
from scenejax.report.plots import (
    confusion_figure,
    convergence_figure,
    few_labels_figure,
    sweep_figure,
    training_figure,
)
from scenejax.report.sentences import paired_verdict, time_taken

_COLUMNS = {
    "training": ("Training", "{}"),
    "accuracy": ("Accuracy", "{:.1%}"),
    "deviation": ("Standard deviation", "{:.1%}"),
    "interval": ("95% interval", "{0[0]:.1%} to {0[1]:.1%}"),
    "precision": ("Precision", "{:.1%}"),
    "recall": ("Recall", "{:.1%}"),
    "f1": ("F1", "{:.1%}"),
    "parameters": ("Parameters", "{:,}"),
    "ms_per_image": ("ms an image", "{:.0f}"),
}


def _methods_table(results: dict[str, Any]) -> Table:
    methods = results["methods"]
    keys = [key for key in _COLUMNS if all(key in method for method in methods.values())]
    rows = [
        [name, *(_COLUMNS[key][1].format(method[key]) for key in keys)] for name, method in methods.items()
    ]
    return Table(["Method", *(_COLUMNS[key][0] for key in keys)], rows)


def _few_labels_table(results: dict[str, Any]) -> Table | None:
    if not (curves := {name: points for name, points in results["few_labels"].items() if points}):
        return None
    rows = [
        [
            name,
            *(
                f"{100 * p['accuracy']:.1f} ± {50 * (p['interval'][1] - p['interval'][0]):.1f}"
                for p in points
            ),
        ]
        for name, points in curves.items()
    ]
    return Table(["Labels a class", *(str(point["labels"]) for point in next(iter(curves.values())))], rows)


def _findings(results: dict[str, Any]) -> list[str]:
    first, images = next(iter(results["methods"])), results["test"]["images"]
    gains = [
        paired_verdict(f"“{first}”", f"“{name}”", gain, images) for name, gain in results["gains"].items()
    ]
    return [*results["notes"], *gains, time_taken(results)]


def comparison_table(results: dict[str, Any]) -> str:
    """What the terminal shows at the end."""
    tables = filter(None, (_methods_table(results), _few_labels_table(results)))
    return terminal_text(tables, _findings(results))


def comparison_page(
    results: dict[str, Any],
    title: str,
    samples: Sequence[Example],
    mistakes: Sequence[Example],
    dictionary: DictionaryPictures | None = None,
) -> str:
    """The content of `report.html`."""
    few_labels = _few_labels_table(results)
    return render(
        "comparison.html",
        results=results,
        title=title,
        findings=_findings(results),
        methods=_methods_table(results),
        few_labels=few_labels,
        few_labels_curves=few_labels and few_labels_figure(results["few_labels"]),
        training="epochs" in results and training_figure(results["epochs"]),
        convergence="search" in results and convergence_figure(results["search"]["trials"]),
        confusion=confusion_figure(np.array(results["test"]["confusion"]), results["data"]["classes"]),
        sweep=results.get("sweep") and sweep_figure(results["sweep"]),
        dictionary=dictionary,
        samples=samples,
        mistakes=mistakes,
    )
