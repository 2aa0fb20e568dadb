"""The descriptors that a dictionary or a mixture learns from."""

import math

import numpy as np
from jaxtyping import Float, PRNGKeyArray

from scenejax.data.dataset import Data
from scenejax.errors import InputError
from scenejax.runtime.seeding import host_random
from scenejax.stages.base import Stage

_SAMPLED_IMAGES = 400
_MOST_SAMPLED_IMAGES = 2000


def require_descriptors(stage: Stage, data: Data) -> None:
    if len(data.shape) < 2 or data.inputs.dtype == np.uint8:
        raise InputError(f"{type(stage).__name__} needs descriptors. Put sj.SIFT() in front of it.")


def sample_descriptors(key: PRNGKeyArray, data: Data, samples: int) -> Float[np.ndarray, "samples d"]:
    """Always `samples` rows, so that one compiled program serves all data. Blank ones are left out."""
    random = host_random(key)
    needed = -(-samples // math.prod(data.shape[:-1]))
    some, kept = data.sample(int(np.clip(needed, _SAMPLED_IMAGES, _MOST_SAMPLED_IMAGES))), []
    for batch, _ in some.batches(32):
        rows = batch.reshape(-1, batch.shape[-1])
        quota = -(-samples * len(batch) // len(some))
        kept.append(rows[random.permutation(np.flatnonzero(rows.any(1)))[:quota]])
    if not len(x := np.concatenate(kept)):
        raise InputError("The training images are blank: they give no descriptor to learn atoms from.")
    return x[np.resize(random.permutation(len(x)), samples)]
