"""Rendering a page that needs no other file and no network."""

import base64
import io
import warnings
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any, NamedTuple

import jinja2
import matplotlib
import numpy as np
from jaxtyping import UInt8
from matplotlib.figure import Figure
from PIL import Image
from tabulate import tabulate

from scenejax.errors import printable

Picture = UInt8[np.ndarray, "h w c"]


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


def _address(kind: str, content: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def figure_address(figure: Figure) -> str:
    """A figure as SVG. Its text stays text, so the browser's fonts draw names in any script."""
    content = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(content, format="svg", metadata={"Creator": None, "Date": None, "Type": None})
    return _address("svg+xml", content)


def image_address(pixels: Picture) -> str:
    image, content = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels), io.BytesIO()
    image.thumbnail((256, 256))
    image.save(content, "png")
    return _address("png", content)


def render(template: str, **values: Any) -> str:
    """Fills a template. Every value is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("scenejax.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"figure": figure_address, "image": image_address, "percent": "{:.1%}".format}
    # A page gets passed around, and need not show where its data lay.
    environment.filters["last_part"] = lambda source: PurePath(source).name or source
    return environment.get_template(template).render(**values)
