"""What every stage is."""

import dataclasses
import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Array, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.errors import InputError

Info = dict[str, Any]
Shape = tuple[int, ...]


class Cost(NamedTuple):
    """Rough arithmetic in floating-point operations, from which time budgets are planned."""

    fit: float = 0
    apply: float = 0  # for one input


@dataclass(frozen=True)
class Stage:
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
        return self.apply(state, x)

    def transform(self, state: PyTree, data: Data) -> Data:
        """The data after this stage, computed lazily."""
        return data.map(self, state, images=self.makes_images)

    def score(self, state: PyTree, data: Data) -> float:
        """What a search maximises when this stage comes last: by default, accuracy."""
        outputs = self.transform(state, data).array()
        if outputs.shape[1:] != (len(data.classes),):
            raise InputError(
                f"{type(self).__name__} gives no score for each class. End with a head: sj.ELM()."
            )
        return float(np.mean(outputs.argmax(1) == data.labels)) if np.isfinite(outputs).all() else np.nan

    @property
    def chooses(self) -> bool:
        """Whether `fit` picks a setting by held-out error."""
        return False

    def settled(self, info: Info) -> Self:
        """This stage with the choices that a fit made fixed, for training again on all the data."""
        return self

    def split_head(self) -> "tuple[Stage | None, Stage]":
        """A last stage that is features and head in one gives the two. Both take its whole state."""
        return None, self

    def suited_to(self, shape: Shape) -> Self:
        """The nearest settings that work on inputs of this shape."""
        return self

    def cost(self, shape: Shape, count: int) -> Cost:
        """The arithmetic for `count` images of this shape. The default is that it costs little."""
        return Cost()

    @property
    def brief(self) -> str:
        """As `repr`, less the settings that have their defaults."""
        values = {
            f.name: getattr(self, f.name)
            for f in dataclasses.fields(self)
            if f.repr and getattr(self, f.name) != f.default
        }
        shown = (f"{name}={v.brief if isinstance(v, Stage) else repr(v)}" for name, v in values.items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def setting(self, path: str) -> Any:
        """The value of a setting."""
        require_known(
            path, [field.name for field in dataclasses.fields(self)], f"setting of {type(self).__name__}"
        )
        return getattr(self, path)

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """A copy with other settings. In a chain, names are paths such as "features.depth"."""
        for name in settings:
            self.setting(name)
        return dataclasses.replace(self, **settings)


def require_known(name: str, known: list[str], what: str) -> None:
    """Refuses a name that is not in `known`, and suggests the nearest."""
    if name not in known:
        near = difflib.get_close_matches(name, known, 1)
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise InputError(f"{name!r} is not a {what}.{hint} Allowed: {', '.join(known) or 'none'}.")


def require_images(stage: Stage, shape: Shape) -> None:
    """Refuses a stage for images that stands behind one that makes features."""
    if len(shape) != 3:
        raise InputError(f"{type(stage).__name__} needs images, but its input has shape {shape}.")
