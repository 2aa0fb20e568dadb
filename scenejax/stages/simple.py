"""Stages on images that learn nothing."""

from typing import ClassVar

from jaxtyping import Array, Float, PyTree

from scenejax.data.dataset import Data
from scenejax.ops.pixels import quantize
from scenejax.ops.resample import resize
from scenejax.stages.base import Shape, Stage
from scenejax.stages.registry import register
from scenejax.stages.settings import require_whole


@register("identity")
class Identity(Stage):
    """Changes nothing. As a restorer, it is the candidate "no restoration".

    >>> sj.Identity().apply({}, images).shape
    (4, 32, 32, 1)
    """

    makes_images: ClassVar[bool] = True
    uses_labels: ClassVar[bool] = False

    def apply(self, state: PyTree, x: Array) -> Array:
        return x

    def transform(self, state: PyTree, data: Data) -> Data:
        return data


@register("shrink")
class Shrink(Stage):
    """Shrinks images to at most `size` × `size`, in 8 bits. Smaller ones pass unchanged.

    >>> sj.Shrink(16).apply({}, images).shape
    (4, 16, 16, 1)
    """

    makes_images: ClassVar[bool] = True
    uses_labels: ClassVar[bool] = False

    size: int

    def __post_init__(self) -> None:
        require_whole(self, "size", least=8)

    def output_shape(self, shape: Shape) -> Shape:
        return (min(shape[0], self.size), min(shape[1], self.size), shape[2])

    def apply(self, state: PyTree, x: Float[Array, "n h w c"]) -> Float[Array, "n h2 w2 c"]:
        shape = self.output_shape(x.shape[1:])
        return x if shape == x.shape[1:] else quantize(resize(x, shape[0], shape[1]))

    def transform(self, state: PyTree, data: Data) -> Data:
        return data if self.output_shape(data.shape) == data.shape else super().transform(state, data)
