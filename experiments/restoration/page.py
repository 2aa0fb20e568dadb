"""The page and the closing table of the restorers' comparison, made from its `results.json`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scenejax.display.embedding import Picture
from scenejax.report.page import Table, render, terminal_text, time_taken


def _tables(results: dict[str, Any]) -> list[Table]:
    def cells(name: str, row: dict[str, Any]) -> list[str]:
        published = f"{row['published_psnr']:.2f}" if "published_psnr" in row else ""
        times = f"{row['training_seconds']:.0f}", f"{1000 * row['seconds_a_photo']:.0f}"
        return [name, f"{row['psnr']:.2f}", published, f"{row['ssim']:.4f}", *times]

    headers = ["PSNR, dB", "Published", "SSIM", "Training, s", "A photo, ms"]
    return [
        Table([f"Scale {scale}", *headers], [cells(*item) for item in methods.items()])
        for scale, methods in sorted(results["scales"].items())
    ]


def restoration_table(results: dict[str, Any]) -> str:
    return terminal_text(_tables(results), [time_taken(results)])


def restoration_page(results: dict[str, Any], crops: Mapping[str, Sequence[Picture]]) -> str:
    return render(
        Path(__file__).with_name("restoration.html"),
        results=results,
        findings=[time_taken(results)],
        tables=_tables(results),
        crops=crops,
    )
