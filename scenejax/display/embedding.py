"""Pictures inside HTML, so that a page or a notebook needs no other file."""

import base64
import io
import warnings
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import UInt8
from PIL import Image

Picture = UInt8[np.ndarray, "h w c"]


def _address(kind: str, content: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def _save(figure: Any, target: io.BytesIO | Path, **options: Any) -> None:
    import matplotlib  # Slow to import.

    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(target, **options)


def save_png(figure: Any, file: Path) -> None:
    _save(figure, file, format="png", dpi=120)


def figure_address(figure: Any) -> str:
    """A Matplotlib figure as SVG. Its text stays text, so the browser's fonts draw names in any script."""
    _save(
        figure, content := io.BytesIO(), format="svg", metadata={"Creator": None, "Date": None, "Type": None}
    )
    return _address("svg+xml", content)


def image_address(pixels: Picture) -> str:
    image, content = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels), io.BytesIO()
    image.thumbnail((256, 256))
    image.save(content, "png")
    return _address("png", content)


def figure_html(figure: Any) -> str:
    return f'<img src="{figure_address(figure)}" alt="">'


def classes_html(summary: str, classes: Iterable[tuple[str, int, Sequence[Picture]]]) -> str:
    """A table of each class's name, its number of images, and some of them."""
    tag = '<img style="display:inline;margin:1px" width="64" src="{}" alt="">'
    rows = (
        f"<tr><th>{escape(name)}<td>{count}<td>{''.join(tag.format(image_address(p)) for p in pictures)}"
        for name, count, pictures in classes
    )
    return f"<p>{escape(summary)}</p><table><tr><th>Class<th>Images<th>{''.join(rows)}</table>"
