"""From a grid of codes to one feature for each image: the pyramid, and what is done to its cells."""

import math
from functools import partial
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.errors import InputError
from scenejax.methods.sparse.plsa import fold_in, learn_topics
from scenejax.methods.sparse.pyramid import cell_levels, pyramid_pool
from scenejax.ops.pixels import safe_sqrt
from scenejax.ops.products import exact_matmul
from scenejax.runtime.seeding import host_random
from scenejax.stages.base import Info, Stage
from scenejax.stages.features import flat_rows
from scenejax.stages.registry import register
from scenejax.stages.settings import require, require_one_of, require_positive, require_whole

_EQUALIZED_IMAGES = 500
_MOST_TOPIC_VALUES = 2**23
_MOST_PCA_VALUES = 2**27


@register("pyramid")
class Pyramid(Stage):
    """Pools absolute codes over 1, 4, 16… cells, into `(n, cells, atoms)`.

    The stages in front of it run in one program with it, so an image's codes are gone once it is pooled.

    >>> sj.Pyramid(levels=3).apply({}, jnp.ones((2, 8, 8, 1, 100))).shape
    (2, 21, 100)

    Attributes:
        levels: 3 gives 21 cells.
        pooling: "max" or "sum".
    """

    uses_labels: ClassVar[bool] = False

    levels: int = 3
    pooling: str = "max"

    def __post_init__(self) -> None:
        require_whole(self, "levels", most=5)
        require_one_of(self, "pooling", "max", "sum")

    def apply(self, state: PyTree, x: Float[Array, "n rows columns ... atoms"]) -> Array:
        if x.ndim < 4:
            raise InputError(f"Pyramid needs a grid of codes, but its input has shape {x.shape[1:]}.")
        return pyramid_pool(x, self.levels, self.pooling)

    def transform(self, state: PyTree, data: Data) -> Data:
        # Costly and small, and the branches of a `concat` would each compute it.
        return super().transform(state, data).cached("Encoding")


@register("topics")
class Topics(Stage):
    """PLSA: each cell's counts become its mixture of topics, P(z|d). All cells share one P(w|z).

    P(w|d) = Σ P(w|z) P(z|d), fitted by EM. It maps `(n, cells, atoms)` to `(n, cells, count)`.

    >>> state = {"topics": jnp.eye(2)}
    >>> print(sj.Topics(2).apply(state, jnp.array([[[3.0, 1.0]]])).round(2))
    [[[0.75 0.25]]]

    Attributes:
        count: The number of topics.
        iterations: Rounds of EM on the training cells.
        fold_in: Rounds of EM for each cell's mixture, with P(w|z) frozen.
    """

    uses_labels: ClassVar[bool] = False

    count: int = 50
    iterations: int = 60
    fold_in: int = 20

    def __post_init__(self) -> None:
        require_whole(self, "count", least=2, most=2048)
        require_whole(self, "iterations", "fold_in")

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        most = max(_MOST_TOPIC_VALUES // data.shape[-1], 20 * self.count)
        cells = (
            data.sample(max(4 * most // math.prod(data.shape[:-1]), 1)).array().reshape(-1, data.shape[-1])
        )
        if cells.min() < 0:
            raise InputError("Topics needs counts, which are not negative. Put sj.Pyramid() in front of it.")
        chosen = host_random(key).permutation(len(cells))[:most]
        return {"topics": np.asarray(_learn_topics(key, cells[chosen], self.count, self.iterations))}, {}

    def apply(self, state: PyTree, x: Float[Array, "n ... words"]) -> Float[Array, "n ... topics"]:
        return fold_in(x.reshape(-1, x.shape[-1]), state["topics"], self.fold_in).reshape(*x.shape[:-1], -1)


@partial(jax.jit, static_argnums=(2, 3))
def _learn_topics(key: PRNGKeyArray, cells: Array, count: int, iterations: int) -> Array:
    # Equal lengths give a small cell as much say as the whole image.
    return learn_topics(key, cells / (cells.sum(1, keepdims=True) + 1e-12), count, iterations)


@register("normalize")
class Normalize(Stage):
    """Flattens features to a vector of a set length. A zero vector stays zero.

    x becomes weight · y / ‖y‖, where y = sign(x)·abs(x)^power.

    >>> print(sj.Normalize().apply({}, jnp.array([[3.0, 4.0]])))
    [[0.6 0.8]]

    Attributes:
        power: First, each value is raised to this, keeping its sign. 0.5 suits counts.
        equalize: Then each atom is divided by its spread over the training cells, so that rare ones count.
        levels: A weight for each level of a pyramid, the coarsest first; further levels get the last one.
        each_cell: Before weighting, give each cell of a pyramid the same length.
        norm: 2 for Euclidean length, or 1 for the sum, which suits the intersection kernel.
        weight: The final length, which sets this part's say in a `concat`.
    """

    uses_labels: ClassVar[bool] = False

    power: float = 1
    equalize: bool = False
    levels: tuple[float, ...] = (1.0,)
    each_cell: bool = False
    norm: int = 2
    weight: float = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "levels", tuple(np.atleast_1d(self.levels).tolist()))
        require(self, "levels", bool(self.levels) and min(self.levels) >= 0, "numbers of at least 0")
        require_positive(self, "power", "weight")
        require_one_of(self, "norm", 1, 2)

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        if not self.equalize:
            return {}, {}
        plain = Normalize(self.power).transform({}, data.sample(_EQUALIZED_IMAGES)).array()
        cells = plain.reshape(len(plain), -1, data.shape[-1])
        levels = cell_levels(cells.shape[1])
        spread = cells[:, levels == levels[-1]].std((0, 1))
        return {"scale": 1 / (spread + 0.1 * spread.mean() + 1e-12)}, {}

    def apply(self, state: PyTree, x: Float[Array, "n ..."]) -> Float[Array, "n features"]:
        def to_unit_length(x: Array) -> Array:
            total = (jnp.abs(x) ** self.norm).sum(-1, keepdims=True)
            return x / ((total if self.norm == 1 else safe_sqrt(total)) + 1e-12)

        raised = safe_sqrt(jnp.abs(x)) if self.power == 0.5 else jnp.abs(x) ** self.power
        cells = (jnp.sign(x) * raised).reshape(len(x), -1, x.shape[-1])
        cells = cells * state["scale"][None, None] if self.equalize else cells
        weights = np.take(np.array(self.levels, np.float32), cell_levels(cells.shape[1]), mode="clip")
        cells = (to_unit_length(cells) if self.each_cell else cells) * weights[None, :, None]
        return self.weight * to_unit_length(cells.reshape(len(x), -1))


@register("pca")
class PCA(Stage):
    """Projects flattened features on their first `count` principal components, or as many as there are.

    x becomes (x − mean)·V.

    >>> stage = sj.PCA(10)
    >>> stage.apply(stage.fit(key, train)[0], images).shape
    (4, 10)
    """

    uses_labels: ClassVar[bool] = False

    count: int = 512

    def __post_init__(self) -> None:
        require_whole(self, "count")

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        from sklearn import decomposition  # Slow to import, and predicting does not need it.

        x = flat_rows(data.sample(max(_MOST_PCA_VALUES // math.prod(data.shape), self.count)))
        options = {"svd_solver": "randomized", "iterated_power": 1, "random_state": 0}
        found = decomposition.PCA(min(self.count, *x.shape), **options).fit(x)
        return {"mean": found.mean_, "components": np.ascontiguousarray(found.components_.T)}, {}

    def apply(self, state: PyTree, x: Float[Array, "n ..."]) -> Float[Array, "n count"]:
        return exact_matmul(x.reshape(len(x), -1) - state["mean"][None], state["components"])
