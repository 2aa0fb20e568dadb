"""Data made poorer on purpose: to test restorers, or to train a model that copes without them."""

from dataclasses import dataclass, replace
from functools import reduce

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.errors import InputError
from scenejax.ops.degradations import DEGRADATIONS, degrade_images
from scenejax.ops.resample import lower_resolution


@dataclass(frozen=True)
class _LowerResolution:
    scale: float

    def __call__(self, images: Float[Array, "n h w c"]) -> Float[Array, "n h w c"]:
        return lower_resolution(images, self.scale)


@dataclass(frozen=True)
class _Degradation:
    name: str
    strength: float

    def __call__(self, key: PRNGKeyArray, images: Float[Array, "n h w c"]) -> Float[Array, "n h w c"]:
        return degrade_images(key, images, self.name, self.strength)


def _with_sharp(data: Data) -> Data:
    return replace(data, sharp=data.inputs if data.sharp is None else data.sharp)


def degrade(data: Data, scale: float) -> Data:
    """The paper's protocol: shrinks each image by `scale` and enlarges it back. 1 changes nothing.

    The originals stay as `sharp`, for a restorer to learn from. Models trained on the result never degrade
    their own input.

    >>> poor = sj.data.degrade(test, 2)
    >>> poor.shape == poor.originals().shape
    True
    """
    if not 1 <= scale <= data.shape[0]:
        raise InputError(f"The degradation scale is {scale}; it must be from 1 (none) to {data.shape[0]}.")
    return data if scale == 1 else _with_sharp(data).map(_LowerResolution(scale), images=True).cached()


def require_degradation(name: str, strength: float) -> None:
    if name not in DEGRADATIONS:
        raise InputError(f"{name!r} is not a degradation. Allowed: {', '.join(DEGRADATIONS)}.")
    if not 0 <= strength <= 1:
        raise InputError(f"The strength is {strength}; it must be from 0 (none) to 1.")


def simulate(data: Data, name: str, strength: float = 0.7, seed: int = 0) -> Data:
    """The images under one of `sj.ops.DEGRADATIONS`. As with `degrade`, the originals stay as `sharp`.

    >>> bool(sj.data.simulate(test, "low_light").array().mean() < test.array().mean())
    True
    """
    require_degradation(name, strength)
    return _with_sharp(data).map(_Degradation(name, strength), jax.random.key(seed), images=True).cached()


def augment(data: Data, *names: str, strength: float = 0.7, seed: int = 0) -> Data:
    """The images, and one degraded copy of each. Several `names`, or by default all, take turns.

    A copy is in its original's group, so no held-out score is flattered by it.

    >>> len(sj.data.augment(test, "haze")) == 2 * len(test)
    True
    """
    names = (names or tuple(DEGRADATIONS))[: len(data)]
    by_class, plain = np.argsort(data.labels, kind="stable"), replace(data, validation=None)
    copies = [
        simulate(plain.take(by_class[turn :: len(names)]), n, strength, seed) for turn, n in enumerate(names)
    ]
    return reduce(Data.join, copies, _with_sharp(data))
