"""The page and the closing table of a study that compares methods, made from its `results.json`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from experiments.common.verdict import paired_verdict
from scenejax.display.plots import confusion_figure, convergence_figure, style_axes
from scenejax.report.page import Example, Table, render, terminal_text, time_taken

_TEMPLATE = Path(__file__).with_name("comparison.html")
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


def _few_labels_figure(curves: Mapping[str, Sequence[Mapping[str, Any]]]) -> Figure:
    """Each method's accuracy against the labels a class, with its interval as a band."""
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        labels = [point["labels"] for point in points]
        axes.plot(labels, [point["accuracy"] for point in points], "o-", label=name)
        axes.fill_between(labels, *np.transpose([point["interval"] for point in points]), alpha=0.2)
    style_axes(axes, "Labels a class", "Test accuracy")
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_xticks(labels, list(map(str, labels)))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right upper", frameon=False)
    return figure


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
    template: Path = _TEMPLATE,
    **more: Any,
) -> str:
    """The content of `report.html`. A study's own `template` extends the usual one, and reads `more`."""
    few_labels = _few_labels_table(results)
    return render(
        template,
        results=results,
        title=title,
        findings=_findings(results),
        methods=_methods_table(results),
        few_labels=few_labels,
        few_labels_curves=few_labels and _few_labels_figure(results["few_labels"]),
        convergence="search" in results and convergence_figure(results["search"]["trials"]),
        confusion=confusion_figure(np.array(results["test"]["confusion"]), results["data"]["classes"]),
        samples=samples,
        mistakes=mistakes,
        **more,
    )
