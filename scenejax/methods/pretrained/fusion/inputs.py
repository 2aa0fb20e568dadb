"""What fine-tuning reads: images to augment afresh, or cached activations of a few fixed views."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.data.remembered import remembered
from scenejax.data.rows import Mapped
from scenejax.methods.pretrained.trunks.catalog import TRUNKS
from scenejax.methods.pretrained.weights import TRUNK_VERSION, trunk_batch_size
from scenejax.ops.augment import flip_and_rotate

_GOLDEN = 0.618034


@dataclass(frozen=True)
class Augmentation:
    rotation: float
    upside_down: bool

    def at_random(self, key: PRNGKeyArray, images: Array) -> Array:
        flip_key, angle_key = jax.random.split(key)
        flips = jax.random.bernoulli(flip_key, shape=(len(images), 2)) & np.array([[self.upside_down, True]])
        degrees = jax.random.uniform(angle_key, (len(images),), minval=-self.rotation, maxval=self.rotation)
        return jax.vmap(flip_and_rotate)(images, flips, degrees)

    def fixed(self, view: int) -> tuple[np.ndarray, np.float32]:
        """The flips and the angle of a view. View 0 is the image itself; later angles spread evenly."""
        flips = np.array([self.upside_down and view % 4 in (1, 2), view % 2 == 1])
        return flips, np.float32(self.rotation * (2 * ((0.5 + view * _GOLDEN) % 1) - 1))


@dataclass(frozen=True)
class _Lower:
    """A view of images through a trunk's first blocks. Half precision halves the cache."""

    name: str
    size: int

    def __call__(self, parameters: PyTree, images: Array) -> Array:
        blocks, (flips, degrees) = parameters
        viewed, trunk = jax.vmap(flip_and_rotate, (0, None, None))(images, flips, degrees), TRUNKS[self.name]
        return trunk.run(blocks, trunk.prepare(viewed, self.size))[-1].astype(jnp.float16)


@dataclass(frozen=True)
class _Upper:
    name: str
    start: int

    def __call__(self, blocks: PyTree, x: Array) -> Array:
        return TRUNKS[self.name].run(blocks, x.astype(jnp.float32), self.start)[-1].astype(jnp.float16)


@dataclass(frozen=True)
class Activations:
    """For one trunk: what enters block `cut`, for each view and image."""

    name: str
    cut: int
    views: Sequence[np.ndarray]

    @staticmethod
    def of(
        data: Data, name: str, weights: PyTree, cut: int, size: int, precision: str, views: Sequence[PyTree]
    ) -> "Activations":
        rows = [
            remembered(
                data,
                _Lower(name, size),
                (weights["blocks"][:cut], view),
                identity=[TRUNK_VERSION, name, size, precision],
                batch_size=trunk_batch_size(),
                label=f"{name}, view {number}",
            )
            for number, view in enumerate(views, 1)
        ]
        return Activations(name, cut, rows)

    def raised_to(self, cut: int, blocks: Sequence[PyTree]) -> "Activations":
        """The same further up, through blocks that are frozen for now."""
        if cut == self.cut:
            return self
        between, upper = list(blocks[self.cut : cut]), _Upper(self.name, self.cut)
        lazy = [Mapped(view, upper, (between,), batch_size=trunk_batch_size()) for view in self.views]
        return replace(self, cut=cut, views=[rows[np.arange(rows.shape[0])] for rows in lazy])

    def batch(self, rows: np.ndarray, views: np.ndarray) -> np.ndarray:
        return np.stack([self.views[view][row] for row, view in zip(rows, views, strict=True)])
