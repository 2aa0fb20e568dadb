"""What every stage is."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import chex
from jaxtyping import Array, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.errors import InputError
from scenejax.stages.settings import Settings

Info = dict[str, Any]
Shape = tuple[int, ...]


class Cost(NamedTuple):
    """Rough arithmetic in floating-point operations, from which time budgets are planned."""

    fit: float = 0
    apply: float = 0  # for one input


@dataclass(frozen=True)
class Stage(Settings):
    """Settings, with a `fit` that makes a state and a pure `apply` that uses it.

    A subclass must define `apply`, and `fit` if it learns. All else has a default.

    Attributes:
        makes_images: The outputs are images, and may be kept in 8 bits.
        uses_labels: The state depends on the labels, so later stages cannot trust their training error.
            Assumed of any stage that does not say otherwise.
        on_host: `apply` calls back into Python, so it cannot be exported or differentiated.
    """

    makes_images: ClassVar[bool] = False
    uses_labels: ClassVar[bool] = True
    on_host: ClassVar[bool] = False

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        """Returns the state, a pytree of arrays, and facts about the fit that JSON can hold."""
        return {}, {}

    def apply(self, state: PyTree, x: Array) -> Array:
        """Transforms a batch. Images are `(n, height, width, channels)` floats from 0 to 1."""
        raise NotImplementedError

    def __call__(self, state: PyTree, x: Array) -> Array:
        chex.assert_equal_shape_prefix([x, out := self.apply(state, x)], 1, custom_message=f"{self.brief}.")
        return out

    def transform(self, state: PyTree, data: Data) -> Data:
        """The data after this stage, computed lazily."""
        return data.map(self, state, images=self.makes_images)

    def settled(self, info: Info) -> Self:
        """This stage with the choices that a fit made fixed, for training again on all the data."""
        return self

    def suited_to(self, shape: Shape) -> Self:
        """The nearest settings that work on inputs of this shape."""
        return self

    def cost(self, shape: Shape, count: int) -> Cost:
        """The arithmetic for `count` images of this shape. The default is that it costs little."""
        return Cost()


def require_images(stage: Stage, shape: Shape) -> None:
    """Refuses a stage for images that stands behind one that makes features."""
    if len(shape) != 3:
        raise InputError(f"{type(stage).__name__} needs images, but its input has shape {shape}.")
