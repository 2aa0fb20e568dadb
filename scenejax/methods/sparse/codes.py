"""Stages that learn a dictionary, and give each descriptor a code over its atoms."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.methods.sparse.dictionary import learn_dictionary
from scenejax.methods.sparse.sampling import require_descriptors, sample_descriptors
from scenejax.ops import coding, thresholding
from scenejax.ops.lasso import working_set
from scenejax.ops.pieces import in_pieces
from scenejax.ops.thresholding import Atoms, Codes, Signals
from scenejax.stages.base import Info, Stage
from scenejax.stages.registry import register
from scenejax.stages.settings import require, require_one_of, require_positive, require_whole

_MOST_ATOMS = 8192
_SIGNALS_AT_ONCE = 256
# Pooled features do not change when codes are solved more exactly than this.
_GAP = 0.03


@dataclass(frozen=True)
class Coder(Stage):
    """Replaces the last axis of its input, the descriptor, by a code with one number for each atom.

    Attributes:
        atoms: The dictionary's size.
        samples: How many training descriptors the dictionary learns from.
    """

    uses_labels: ClassVar[bool] = False

    atoms: int = 1024
    samples: int = 100_000

    def __post_init__(self) -> None:
        require_whole(self, "atoms", least=2, most=_MOST_ATOMS)
        require_whole(self, "samples", least=self.atoms)

    def learn(self, key: PRNGKeyArray, x: Float[np.ndarray, "n d"]) -> Atoms:
        """By default, the centres of k-means."""
        from sklearn.cluster import MiniBatchKMeans  # Slow to import, and predicting does not need it.

        seed = int(jax.random.key_data(key)[-1])
        means = MiniBatchKMeans(self.atoms, init="random", batch_size=4096, n_init=1, random_state=seed)
        return means.set_params(max_iter=5, compute_labels=False).fit(x).cluster_centers_

    def encode(self, x: Signals, dictionary: Atoms) -> Codes:
        raise NotImplementedError

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        require_descriptors(self, data)
        learned = self.learn(key, sample_descriptors(key, data, self.samples))
        return {"dictionary": np.asarray(learned, np.float32)}, {}

    def apply(self, state: PyTree, x: Float[Array, "n ... d"]) -> Float[Array, "n ... atoms"]:
        return self.encode(x.reshape(-1, x.shape[-1]), state["dictionary"]).reshape(*x.shape[:-1], -1)


@register("sparse_codes")
class SparseCodes(Coder):
    """Codes that minimise ½‖x − cD‖² + penalty·‖c‖₁, over a dictionary learned for them.

    It maps `(n, ..., d)` to `(n, ..., atoms)`.

    >>> state = {"dictionary": jnp.eye(2)}
    >>> print(sj.SparseCodes(2, penalty=0.25).apply(state, jnp.array([[1.0, 0.1]])).round(2))
    [[0.75 0.  ]]

    Attributes:
        penalty: Higher gives sparser codes.
        nonnegative: No code is below zero.
        solver: "working_set", "fista" or "ista"; or "omp", which instead allows `nonzeros` atoms of any sign.
        steps: Mini-batches of 1,024 descriptors that the dictionary learns from.
    """

    penalty: float = 0.15
    nonnegative: bool = False
    solver: str = "working_set"
    nonzeros: int = 10
    steps: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "penalty")
        require_one_of(self, "solver", "working_set", "fista", "ista", "omp")
        require_whole(self, "nonzeros", most=128)
        require_whole(self, "steps", least=0)
        require(self, "nonnegative", not (self.nonnegative and self.solver == "omp"), 'False with "omp"')

    def learn(self, key: PRNGKeyArray, x: Float[np.ndarray, "n d"]) -> Atoms:
        return _learn(self, key, x)

    def encode(self, x: Signals, dictionary: Atoms) -> Codes:
        return coding.differentiable(self._solve(*jax.lax.stop_gradient((x, dictionary))), x, dictionary)

    def _solve(self, x: Signals, dictionary: Atoms) -> Codes:
        if self.solver == "omp":
            return in_pieces(lambda some: coding.omp(some, dictionary, self.nonzeros)[0], x, _SIGNALS_AT_ONCE)
        solve = working_set if self.solver == "working_set" else getattr(thresholding, self.solver)
        return solve(x, dictionary, self.penalty, nonnegative=self.nonnegative, tolerance=_GAP).codes


@partial(jax.jit, static_argnums=0)
def _learn(stage: SparseCodes, key: PRNGKeyArray, x: Signals) -> Atoms:
    return learn_dictionary(key, x, stage.encode, stage.atoms, stage.steps)


@register("words")
class Words(Coder):
    """Visual words: 1 for the nearest k-means centre, and 0 for the rest.

    >>> print(sj.Words(2).apply({"dictionary": jnp.eye(2)}, jnp.array([[0.2, 0.9]])))
    [[0. 1.]]
    """

    atoms: int = 400

    def encode(self, x: Signals, dictionary: Atoms) -> Codes:
        return coding.nearest_word(x, dictionary)


@register("llc")
class LLC(Coder):
    """Locality-constrained linear codes over the `neighbours` nearest k-means centres.

    They minimise ‖x − cD‖², and sum to 1.

    >>> stage = sj.LLC(atoms=2, neighbours=2)
    >>> print(stage.apply({"dictionary": jnp.eye(2)}, jnp.array([[0.25, 0.75]])).round(2))
    [[0.25 0.75]]
    """

    neighbours: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole(self, "neighbours", most=min(self.atoms, 64))

    def encode(self, x: Signals, dictionary: Atoms) -> Codes:
        return coding.locality_code(x, dictionary, self.neighbours)
