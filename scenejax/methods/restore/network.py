"""The super-resolution network of Dong et al. (2014)."""

import flax.linen as nn
from jaxtyping import Array, Float

from scenejax.training.layers import Conv


class SRCNNNet(nn.Module):
    """Three unpadded convolutions on one channel. The output is `margin` pixels smaller on each side."""

    sizes: tuple[int, int, int]
    counts: tuple[int, int]
    residual: bool
    damping: float = 0

    @property
    def margin(self) -> int:
        return sum(size // 2 for size in self.sizes)

    @nn.compact
    def __call__(self, x: Float[Array, "n h w 1"]) -> Float[Array, "n h2 w2 1"]:
        y = nn.relu(Conv(self.counts[0], self.sizes[0], damping=self.damping, name="extract")(x - 0.5))
        y = nn.relu(Conv(self.counts[1], self.sizes[1], name="map")(y))
        y = Conv(1, self.sizes[2], name="output")(y)
        inner = slice(self.margin, -self.margin or None)
        return y + (x[:, inner, inner] if self.residual else 0.5)
