"""Super-resolution by dictionaries of patches: sparse coding, ANR and A+."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.errors import InputError
from scenejax.methods.restore import patch_regression as patches
from scenejax.methods.restore.patch_samples import (
    FLATTEST_SHARE,
    Details,
    Features,
    principal_basis,
    unit_patches,
)
from scenejax.methods.restore.super_resolution import SuperResolver
from scenejax.methods.restore.tiles import filter_in_tiles
from scenejax.methods.sparse.codes import SparseCodes
from scenejax.ops.pixels import luminance, with_luminance
from scenejax.ops.products import exact_matmul
from scenejax.runtime.seeding import host_random
from scenejax.runtime.threads import in_parallel
from scenejax.stages.base import Cost, Info, Shape
from scenejax.stages.registry import register
from scenejax.stages.settings import require, require_positive, require_whole

_DICTIONARY_SAMPLES = 100_000


@dataclass(frozen=True, kw_only=True)
class PatchRestorer(SuperResolver):
    """Learns a dictionary of poor patches, and for each atom the detail that goes with it.

    Attributes:
        atoms, penalty, steps: As for `SparseCodes`.
        samples: The most training patches.
    """

    atoms: int = 1024
    penalty: float = 0.1
    steps: int = 100
    samples: int = 200_000

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "scale", self.scale == int(self.scale), "a whole number")
        require_whole(self, "samples", least=self.coder.atoms)

    @property
    def coder(self) -> SparseCodes:
        return SparseCodes(self.atoms, penalty=self.penalty, steps=self.steps)

    def learn(self, atoms: np.ndarray, features: Features, details: Details) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def predict(self, state: PyTree, features: Array) -> Array:
        raise NotImplementedError

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        scale = int(self.scale)
        pairs = self.pairs(data, int(1.4 * self.samples / (1 - FLATTEST_SHARE)) * scale**2)
        if min(pairs.poor.shape[1:3]) < 5 * scale:
            raise InputError(
                f"{type(self).__name__} needs images of at least {5 * scale} pixels, or `photos`."
            )
        basis = principal_basis(pairs, scale)
        features, details = unit_patches(pairs, scale, basis)
        random = host_random(key)
        atoms = np.asarray(
            self.coder.learn(key, features[random.integers(len(features), size=_DICTIONARY_SAMPLES)])
        )
        return {"basis": basis, "atoms": atoms, **self.learn(atoms, features, details)}, {
            "patches": len(features)
        }

    def apply(self, state: PyTree, x: Float[Array, "n h w c"]) -> Float[Array, "n h w c"]:
        scale, state = int(self.scale), jax.tree.map(jnp.asarray, state)
        restore = partial(
            patches.restore_patches, scale=scale, basis=state["basis"], predict=partial(self.predict, state)
        )
        return with_luminance(x, filter_in_tiles(restore, luminance(x), patches.margin(scale), scale))

    def cost(self, shape: Shape, count: int) -> Cost:
        return Cost(
            2e10 * self.steps + 3e3 * self.samples * self.atoms,
            400 * self.atoms * shape[0] * shape[1] / self.scale**2,
        )

    def coupled_atoms(self, atoms: np.ndarray, features: Features, details: Details) -> np.ndarray:
        """The sharp dictionary: by least squares, it rebuilds the details from the poor patches' codes."""
        rows = np.arange(len(features))[:: -(-len(features) // _DICTIONARY_SAMPLES)]
        batches = np.resize(rows, (-(-len(rows) // 2048), 2048))
        sums = in_parallel(
            lambda some: _code_moments(self.coder, atoms, features[some], details[some]), batches
        )
        gram, cross = (np.array(each, np.float64).sum(0) for each in zip(*sums, strict=True))
        return np.linalg.solve(gram + 1e-2 * np.eye(len(gram)), cross).astype(np.float32)


@partial(jax.jit, static_argnums=0)
def _code_moments(coder: SparseCodes, atoms: Array, features: Array, details: Array) -> tuple[Array, Array]:
    codes = coder.encode(features, atoms)
    return exact_matmul(codes.T, codes), exact_matmul(codes.T, details.astype(jnp.float32))


@register("sc")
class SC(PatchRestorer):
    """Coupled dictionaries (Yang et al. 2010): a poor patch's sparse code also builds its detail.

    A patch's detail is c·D_sharp, where c is the lasso code of its gradients over D_poor.

    >>> sj.restorer("sc", scale=2) == sj.SC(scale=2)
    True
    """

    def learn(self, atoms: np.ndarray, features: Features, details: Details) -> dict[str, np.ndarray]:
        return {"details": self.coupled_atoms(atoms, features, details)}

    def predict(self, state: PyTree, features: Array) -> Array:
        return exact_matmul(self.coder.encode(features, state["atoms"]), state["details"])

    def cost(self, shape: Shape, count: int) -> Cost:
        plain = super().cost(shape, count)
        return plain._replace(apply=8 * plain.apply)


@register("anr")
class ANR(PatchRestorer):
    """Anchored neighbourhood regression (Timofte et al. 2013): a linear map for each atom.

    A patch's gradients y give the detail N_sharp(NᵀN + λI)⁻¹Nᵀy, for the atoms N around its nearest one.

    >>> stage = sj.ANR(atoms=16, neighbours=8, steps=2, samples=2000)
    >>> stage.apply(stage.fit(key, train)[0], images).shape
    (4, 32, 32, 1)

    Attributes:
        neighbours: Each map is fitted on this many of the nearest atoms,
        ridge: with this penalty.
    """

    neighbours: int = 40
    ridge: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole(self, "neighbours")
        require_positive(self, "ridge")

    def learn(self, atoms: np.ndarray, features: Features, details: Details) -> dict[str, np.ndarray]:
        return self.regressors(atoms, atoms, self.coupled_atoms(atoms, features, details))

    def regressors(self, atoms: np.ndarray, features: Features, details: Details) -> dict[str, np.ndarray]:
        count, on_device = min(self.neighbours, len(features)), jax.device_put(features.T)

        def some(anchors: np.ndarray) -> np.ndarray:
            closeness = np.asarray(jnp.abs(exact_matmul(anchors, on_device)))
            nearest = np.stack([np.argpartition(row, -count)[-count:] for row in closeness])
            return patches.local_regressors(
                features[nearest], details[nearest].astype(np.float32), self.ridge
            )

        groups = np.array_split(atoms, -(-len(atoms) // 16))
        return {"regressors": np.concatenate(in_parallel(some, groups))}

    def predict(self, state: PyTree, features: Array) -> Array:
        return patches.anchored_regression(features, state["atoms"], state["regressors"])


@register("aplus")
class APlus(ANR):
    """A+ (Timofte et al. 2014): as `ANR`, but each map is fitted on the nearest training patches.

    >>> sj.restorer("aplus", scale=2) == sj.APlus(scale=2)
    True
    """

    neighbours: int = 2048
    ridge: float = 0.1
    samples: int = 2_000_000

    def learn(self, atoms: np.ndarray, features: Features, details: Details) -> dict[str, np.ndarray]:
        return self.regressors(atoms, features, details)
