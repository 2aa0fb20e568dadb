"""Rendering a page that needs no other file and no network."""

from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import jinja2
from tabulate import tabulate

from scenejax.display.embedding import Picture, figure_address, image_address
from scenejax.errors import printable


class Example(NamedTuple):
    """A test image, with its file, its class and the model's answer."""

    image: Picture
    name: str
    truth: str
    prediction: str


class Table(NamedTuple):
    """Text for a page or a terminal. Each row begins with its name."""

    headers: list[str]
    rows: list[list[str]]


def terminal_text(tables: Iterable[Table], sentences: Iterable[str]) -> str:
    texts = [
        tabulate([map(printable, row) for row in table.rows], table.headers, disable_numparse=True)
        for table in tables
    ]
    return "\n\n".join([*texts, "\n".join(map(printable, sentences))])


def render(template: str | Path, **values: Any) -> str:
    """Fills one of this package's templates, or a file. Every value is escaped.

    A file may use this package's templates, and those in the folders beside its own.
    """
    loaders = [jinja2.PackageLoader("scenejax.report")]
    beside = [jinja2.FileSystemLoader(template.parents[:2])] if isinstance(template, Path) else []
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*loaders, *beside]), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"figure": figure_address, "image": image_address, "percent": "{:.1%}".format}
    # A page gets passed around, and need not show where its data lay.
    environment.filters["last_part"] = lambda source: PurePath(source).name or source
    return environment.get_template(PurePath(template).name).render(**values)


def time_taken(results: Mapping[str, Any]) -> str:
    return f"The run took {results['seconds'] / 60:.1f} minutes on {results['hardware']}."
