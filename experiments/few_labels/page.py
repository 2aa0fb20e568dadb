"""The tables and the figure of the few-label study."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from scenejax.apps.runs.experiment import Results
from scenejax.display.plots import style_axes
from scenejax.report.page import Table, render, terminal_text, time_taken


def _curves(results: Results, figure: str) -> dict[str, dict[int, list[float]]]:
    """For each method and number of labels, the figure of each draw."""
    curves: dict[str, dict[int, list[float]]] = {}
    for row in sorted(results["scores"], key=lambda row: -row["labels"]):
        curves.setdefault(row["method"], {}).setdefault(row["labels"], []).append(row[figure])
    return curves


def _table(results: Results, figure: str, title: str) -> Table:
    def cell(values: list[float] | None) -> str:
        spread = f" ± {100 * np.std(values, ddof=1):.1f}" if values and len(values) > 1 else ""
        return f"{100 * np.mean(values):.1f}{spread}" if values else ""

    counts = sorted({row["labels"] for row in results["scores"]})
    rows = [[name, *map(cell, map(curve.get, counts))] for name, curve in _curves(results, figure).items()]
    return Table([title, *map(str, counts)], rows)


def _tables(results: Results) -> list[Table]:
    return [
        _table(results, "accuracy", "Accuracy, %, by labels a class"),
        _table(results, "calibration_error", "Calibration error, points"),
    ]


def _findings(results: Results) -> list[str]:
    return [
        f"Each figure is the mean and standard deviation of {results['draws']} draws. A draw's test images "
        "are not in its pool.",
        "Random labels are spread evenly over the classes. Chosen ones are as many, however they fall.",
        time_taken(results),
    ]


def _figure(results: Results) -> Figure:
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, curve in _curves(results, "accuracy").items():
        axes.plot(list(curve), [np.mean(values) for values in curve.values()], "o-", label=name)
    style_axes(axes, "Labels a class", "Test accuracy")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def few_label_table(results: Results) -> str:
    return terminal_text(_tables(results), _findings(results))


def few_label_page(results: Results) -> str:
    values = {"findings": _findings(results), "tables": _tables(results), "curves": _figure(results)}
    return render(Path(__file__).with_name("few_labels.html"), results=results, **values)
