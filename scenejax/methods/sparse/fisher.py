"""Fisher vectors (Perronnin et al. 2010): how an image's descriptors differ from a mixture of Gaussians."""

import warnings
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.errors import InputError
from scenejax.methods.sparse.sampling import require_descriptors, sample_descriptors
from scenejax.ops.products import exact_matmul
from scenejax.stages.base import Info, Stage
from scenejax.stages.registry import register
from scenejax.stages.settings import require_whole

_PLACES = 2
_LEAST_LENGTH = 0.01
# In the units of a descriptor of length 1: how much a patch's place counts, and the least variance.
_PLACE_SCALE, _LEAST_VARIANCE = 0.4, 1e-4


@register("fisher_vectors")
class FisherVectors(Stage):
    """Sums up a grid of descriptors by two matrix products. Put `Normalize(power=0.5)` behind it.

    A descriptor is projected on its principal components, and gets its height and its distance from the
    middle. With z = (x − μ) / σ and q the share of a Gaussian of weight w, that Gaussian gives the means
    of q·z / √w and q·(z² − 1) / √(2w). It maps `(n, rows, columns, ..., d)` to
    `(n, 2 × gaussians × (dimensions + 2))`.

    >>> stage = sj.chain(sj.SIFT(8, 8), sj.FisherVectors(gaussians=4, dimensions=6, samples=500))
    >>> stage.apply(stage.fit(key, train)[0], images).shape
    (4, 64)

    Attributes:
        gaussians: The size of the mixture. Their covariances are diagonal.
        dimensions: The principal components to keep.
        samples: How many training descriptors the mixture learns from.
        iterations: Rounds of EM.
    """

    uses_labels: ClassVar[bool] = False

    gaussians: int = 128
    dimensions: int = 62
    samples: int = 60_000
    iterations: int = 15

    def __post_init__(self) -> None:
        require_whole(self, "gaussians", "dimensions", "iterations", most=1024)
        require_whole(self, "samples", least=2 * max(self.gaussians, self.dimensions))

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        from sklearn import decomposition, exceptions, mixture  # Slow to import.

        require_descriptors(self, data)
        if len(data.shape) < 3:
            raise InputError(
                f"FisherVectors needs a grid of descriptors, but its input has shape {data.shape}."
            )
        x = sample_descriptors(key, data.map(_with_places), self.samples)
        components = decomposition.PCA(min(self.dimensions, data.shape[-1]), svd_solver="covariance_eigh")
        axes = components.fit(x[:, :-_PLACES]).components_.T
        projection = jax.scipy.linalg.block_diag(axes, _PLACE_SCALE * np.eye(_PLACES))
        state = {"centre": x.mean(0), "projection": np.asarray(projection, np.float32)}
        gaussians = mixture.GaussianMixture(
            self.gaussians,
            covariance_type="diag",
            reg_covar=_LEAST_VARIANCE,
            max_iter=self.iterations,
            init_params="k-means++",
            random_state=int(jax.random.key_data(key)[-1]),
        )
        with warnings.catch_warnings(category=exceptions.ConvergenceWarning, action="ignore"):
            gaussians.fit((x - state["centre"]) @ state["projection"])
        fitted = {
            "weights": gaussians.weights_,
            "means": gaussians.means_,
            "variances": gaussians.covariances_,
        }
        return state | {name: value.astype(np.float32) for name, value in fitted.items()}, {}

    def apply(self, state: PyTree, x: Float[Array, "n rows columns ... d"]) -> Float[Array, "n features"]:
        def encode(rows: Float[Array, "patches d"]) -> Array:
            projected = exact_matmul(rows - state["centre"][None], state["projection"])
            mixture = state["weights"], state["means"], state["variances"]
            return fisher_vector(projected, rows.any(1), *mixture).ravel()

        return jax.lax.map(encode, _with_places(x).reshape(len(x), -1, x.shape[-1] + _PLACES))

    def transform(self, state: PyTree, data: Data) -> Data:
        return super().transform(state, data).cached("Encoding")


def _with_places(x: Float[Array, "n rows columns ... d"]) -> Array:
    """A descriptor that is only rounding error becomes zero, place and all."""
    down, across = ((np.arange(side, dtype=np.float32) + 0.5) / side for side in x.shape[1:3])
    places = np.stack(np.meshgrid(down, np.abs(2 * across - 1), indexing="ij"), -1)
    places = places.reshape(1, *x.shape[1:3], *[1] * (x.ndim - 4), _PLACES)
    is_blank = (x * x).sum(-1, keepdims=True) < _LEAST_LENGTH**2
    return jnp.where(
        is_blank, 0, jnp.concatenate([x, jnp.broadcast_to(places, (*x.shape[:-1], _PLACES))], -1)
    )


def fisher_vector(
    x: Float[Array, "patches d"],
    counts: Array,
    weights: Float[Array, " gaussians"],
    means: Float[Array, "gaussians d"],
    variances: Float[Array, "gaussians d"],
) -> Float[Array, "2 gaussians d"]:
    """`counts` is 1 for each patch that counts, and 0 for the others."""
    powers = jnp.concatenate([x, x * x], 1)
    constants = jnp.log(weights) - 0.5 * (jnp.log(variances) + means**2 / variances).sum(1)
    logits = exact_matmul(powers, jnp.concatenate([means / variances, -0.5 / variances], 1).T)
    shares = jax.nn.softmax(logits + constants[None]) * (counts / jnp.maximum(counts.sum(), 1))[:, None]
    # A transposed left operand would fall to a slow kernel.
    first, second = jnp.split(exact_matmul(jax.lax.optimization_barrier(shares.T), powers), 2, 1)
    total, root = shares.sum(0)[:, None], jnp.sqrt(weights)[:, None]
    of_means = (first - total * means) / (jnp.sqrt(variances) * root)
    of_spreads = ((second - 2 * means * first + total * means**2) / variances - total) / (2**0.5 * root)
    return jnp.stack([of_means, of_spreads])
