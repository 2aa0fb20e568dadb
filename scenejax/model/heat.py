"""Which regions of an image drove a prediction."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float, UInt8

from scenejax.data.dataset import Data
from scenejax.data.images.decoding import ImageLike
from scenejax.display.embedding import figure_html
from scenejax.model.fitted import Model
from scenejax.stages.settings import require_known

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLACES = 7


@dataclass(frozen=True, eq=False, repr=False)
class HeatMap:
    """`values` is, for each pixel, how much hiding its surroundings lowers the score of `label`."""

    label: str
    image: UInt8[np.ndarray, "size size channels"]
    values: Float[np.ndarray, "size size"]

    def plot(self) -> "Figure":
        from scenejax.display.plots import heat_figure

        return heat_figure(self.image, self.values, self.label)

    def _repr_html_(self) -> str:
        return figure_html(self.plot())


def heat_map(model: Model, image: ImageLike, label: str | None = None) -> HeatMap:
    """Hides 49 regions in turn (Zeiler and Fergus 2014). `label` defaults to the prediction.

    >>> sj.heat_map(model, images[0]).values.shape
    (32, 32)
    """
    return heat_of_pixels(model, np.asarray(model.preparation(image)), label, _PLACES)


def heat_of_pixels(
    model: Model, pixels: UInt8[np.ndarray, "size size channels"], label: str | None, places: int
) -> HeatMap:
    """For an image that is prepared already, with `places` × `places` regions."""
    at = np.linspace(0, places - 1, len(pixels))
    # Soft edges add no gradients of their own for a model to react to.
    bells = np.clip(1.8 - 1.4 * np.abs(at - np.arange(places)[:, None]), 0, 1)
    masks = np.einsum("ay,bx->abyx", bells, bells).reshape(-1, *pixels.shape[:2])
    hidden = pixels + masks[..., None] * (pixels.mean((0, 1)) - pixels)
    scores = model.scores(Data.unlabelled(np.concatenate([pixels[None], np.round(hidden).astype(np.uint8)])))
    label = model.classes[scores[0].argmax()] if label is None else label
    require_known(label, list(model.classes), "class of this model")
    lead = scores[:, model.classes.index(label)] - scores.mean(1)
    return HeatMap(label, pixels, np.tensordot(lead[0] - lead[1:], masks, 1) / masks.sum(0))
