"""The page and the closing table of the study of restoration and accuracy, made from its `results.json`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from experiments.common.verdict import paired_verdict
from scenejax.display.embedding import Picture
from scenejax.report.page import Table, render, terminal_text, time_taken

Cell = dict[str, Any]


def _gain(gain: Mapping[str, float] | None) -> str:
    return (
        "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * gain[key] for key in ("difference", "low", "high")))
        if gain
        else ""
    )


def _table(title: str, cell: Cell) -> Table:
    rows = [
        [
            name + " *" * (name == cell["chosen"]),
            f"{row['accuracy']:.1%}",
            *(_gain(row["gains"].get(b)) for b in ("clean_trained", "degraded_trained")),
        ]
        for name, row in cell["rows"].items()
    ]
    return Table([title, "Accuracy", "Over clean_trained", "Over degraded_trained"], rows)


def _breakdowns(title: str, cell: Cell) -> list[Table]:
    headers = ["Images", "degraded_trained", cell["best_restorer"], "Gain"]
    return [
        Table(
            [f"{title}, by {by}", *headers],
            [
                [name, str(p["images"]), f"{p['without']:.1%}", f"{p['with']:.1%}", _gain(p["gain"])]
                for name, p in parts.items()
            ],
        )
        for by, parts in cell["breakdowns"].items()
    ]


def _by_scale(results: dict[str, Any]) -> list[Table]:
    scaled = {title: cells for title, cells in results["conditions"].items() if title.startswith("scale")}
    tables = []
    for classifier in results["clean"] if len(scaled) > 1 else ():
        columns = [cells[classifier]["rows"] for cells in scaled.values()]
        names = dict.fromkeys(name for rows in columns for name in rows)
        rows = [
            [name, *(f"{c[name]['accuracy']:.1%}" if name in c else "" for c in columns)] for name in names
        ]
        tables.append(Table([classifier, *scaled], rows))
    return tables


def _findings(results: dict[str, Any]) -> list[str]:
    clean = ", ".join(f"{name} {accuracy:.1%}" for name, accuracy in results["clean"].items())
    verdicts = [
        paired_verdict(
            f"For {classifier} at {title}, “{cell['best_restorer']}”",
            "training on degraded images",
            cell["rows"][cell["best_restorer"]]["gains"]["degraded_trained"],
            results["test"]["images"],
        )
        for title, cells in results["conditions"].items()
        for classifier, cell in cells.items()
    ]
    return [f"On clean images: {clean}.", *verdicts, time_taken(results)]


def quality_table(results: dict[str, Any]) -> str:
    conditions = results["conditions"].items()
    tables = [_table(f"{title}, {name}", cell) for title, cells in conditions for name, cell in cells.items()]
    return terminal_text(tables, ["A star marks the row that validation images chose.", *_findings(results)])


def quality_page(results: dict[str, Any], pictures: Mapping[str, Mapping[str, Picture]]) -> str:
    sections = [
        {
            "title": title.capitalize().replace("_", " "),
            "pictures": pictures[title],
            "tables": [_table(*item) for item in cells.items()],
            "breakdowns": [table for item in cells.items() for table in _breakdowns(*item)],
        }
        for title, cells in results["conditions"].items()
    ]
    return render(
        Path(__file__).with_name("quality.html"),
        results=results,
        findings=_findings(results),
        sections=sections,
        by_scale=_by_scale(results),
    )
