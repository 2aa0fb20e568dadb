"""Restorers that learn nothing."""

from dataclasses import dataclass
from typing import ClassVar, Self

import jax
from jaxtyping import Array, Float, PyTree

from scenejax.data.dataset import Data
from scenejax.methods.restore import filtering as filters
from scenejax.ops.pixels import luminance, quantize, with_luminance
from scenejax.ops.resample import resize
from scenejax.stages.base import Cost, Shape, Stage, require_images
from scenejax.stages.registry import register
from scenejax.stages.settings import require, require_positive, require_whole

Images = Float[Array, "n h w c"]


@dataclass(frozen=True)
class Restorer(Stage):
    """Takes grey or colour images, and gives images in 8 bits."""

    makes_images: ClassVar[bool] = True
    uses_labels: ClassVar[bool] = False

    def suited_to(self, shape: Shape) -> Self:
        require_images(self, shape)
        return self


@register("bicubic")
class Bicubic(Restorer):
    """Enlarges by `scale`. Data sets come already enlarged, so in a pipeline 1 is the baseline.

    >>> sj.Bicubic(2).apply({}, images).shape
    (4, 64, 64, 1)
    """

    scale: int = 1

    def __post_init__(self) -> None:
        require_whole(self, "scale", most=8)

    def apply(self, state: PyTree, x: Images) -> Float[Array, "n h2 w2 c"]:
        return quantize(resize(x, self.scale * x.shape[1], self.scale * x.shape[2]))

    def transform(self, state: PyTree, data: Data) -> Data:
        return data if self.scale == 1 else super().transform(state, data)


@register("bilateral")
class Bilateral(Restorer):
    """Removes noise and keeps edges.

    A pixel becomes a mean of its neighbours, weighted by exp(−distance²/2σ_space² − difference²/2σ_color²).

    >>> sj.Bilateral(radius=1).apply({}, images).shape
    (4, 32, 32, 1)

    Attributes:
        radius: Of the window, in pixels.
        sigma_color, sigma_space: Where the weights fall off, in values from 0 to 1 and in pixels.
    """

    radius: int = 3
    sigma_color: float = 0.2
    sigma_space: float = 1.5

    def __post_init__(self) -> None:
        require_whole(self, "radius", most=7)
        require_positive(self, "sigma_color", "sigma_space")

    def apply(self, state: PyTree, x: Images) -> Images:
        return quantize(filters.bilateral(x, self.radius, self.sigma_color, self.sigma_space))

    def cost(self, shape: Shape, count: int) -> Cost:
        return Cost(0, 200 * self.radius**2 * shape[0] * shape[1] * shape[2])


@register("clahe")
class CLAHE(Restorer):
    """Raises the local contrast of the luminance, for dark and thermal images.

    A level maps through the clipped cumulative histograms of the four nearest tiles, blended bilinearly.

    >>> sj.CLAHE(tiles=2).apply({}, images).shape
    (4, 32, 32, 1)

    Attributes:
        clip: The most that contrast is raised.
        tiles: Histograms along each side.
    """

    clip: float = 3
    tiles: int = 8

    def __post_init__(self) -> None:
        require_positive(self, "clip")
        require_whole(self, "tiles", most=64)

    def apply(self, state: PyTree, x: Images) -> Images:
        equalized = jax.vmap(lambda plane: filters.clahe(plane, self.clip, self.tiles))(luminance(x)[..., 0])
        return with_luminance(x, equalized[..., None])


@register("dehaze")
class Dehaze(Restorer):
    """Removes haze by the dark channel prior. Grey images have a weaker prior, and come out darker.

    J = (I − A) / max(t, floor) + A, for the airlight A and the transmission t = 1 − ω·dark(I / A).

    >>> sj.Dehaze().apply({}, images).shape
    (4, 32, 32, 1)

    Attributes:
        patch: The side of the dark channel's window.
        omega: The share of the haze to remove.
        floor: The least transmission.
        radius: Of the guided filter that refines the transmission.
    """

    patch: int = 15
    omega: float = 0.95
    floor: float = 0.1
    radius: int = 40

    def __post_init__(self) -> None:
        require_whole(self, "patch", most=101, odd=True)
        require_whole(self, "radius", most=400)
        for name in ("omega", "floor"):
            require(self, name, 0 < getattr(self, name) <= 1, "above 0 and at most 1")

    def apply(self, state: PyTree, x: Images) -> Images:
        return quantize(filters.dehaze(x, self.patch, self.omega, self.floor, self.radius))
