"""The convolution layer that all networks share."""

import flax.linen as nn
from jaxtyping import Array, Float

from scenejax.ops.conv import conv


class Conv(nn.Module):
    """A square convolution on `ops.conv`. `flax.linen.Conv` trains far too slowly on a CPU."""

    features: int
    size: int
    padding: int = 0
    stride: int = 1
    use_bias: bool = True

    @nn.compact
    def __call__(self, x: Float[Array, "n h w c"]) -> Float[Array, "n h2 w2 features"]:
        shape = (self.size, self.size, x.shape[-1], self.features)
        y = conv(x, self.param("kernel", nn.initializers.he_normal(), shape), self.padding, self.stride)
        if self.use_bias:
            y += self.param("bias", nn.initializers.zeros, (self.features,))[None, None, None]
        return y
