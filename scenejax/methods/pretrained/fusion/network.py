"""The fusion paper's network: trunks side by side, a dense layer, and softmax."""

from collections.abc import Sequence
from dataclasses import dataclass

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from scenejax.methods.pretrained.trunks.catalog import Trunk


class FusionHead(nn.Module):
    hidden: int
    classes: int
    dropout: float

    @nn.compact
    def __call__(self, x: Float[Array, "n d"], key: PRNGKeyArray | None = None) -> Float[Array, "n classes"]:
        """With a `key`, for training."""
        x = nn.relu(nn.Dense(self.hidden, name="hidden")(x))
        x = nn.Dropout(self.dropout, deterministic=key is None)(x, rng=key)
        return nn.Dense(self.classes, name="output")(x)


@dataclass(frozen=True)
class FusedTrunks:
    """Trunks that each run from some block to their last, and whose outputs are joined."""

    trunks: tuple[Trunk, ...]
    flatten: bool

    def each(self, tops: Sequence[Sequence[PyTree]], inputs: Sequence[Array]) -> list[Float[Array, "n d"]]:
        """Each trunk's features. `tops` has its last blocks' weights, and `inputs` what enters those."""
        features = []
        for trunk, top, x in zip(self.trunks, tops, inputs, strict=True):
            output = trunk.run(top, x.astype(jnp.float32), len(trunk.blocks) - len(top))[-1]
            positions = trunk.positions(output)
            if self.flatten:
                features.append(positions.reshape(len(x), -1))
            else:
                features.append(output[:, 0] if trunk.has_class_token else positions.mean(1))
        return features

    def joined(self, tops: Sequence[Sequence[PyTree]], inputs: Sequence[Array], standard: PyTree) -> Array:
        features = jnp.concatenate(self.each(tops, inputs), 1)
        return (features - standard["centre"][None]) * standard["scale"][None]
