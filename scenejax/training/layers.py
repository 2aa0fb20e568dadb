"""The convolution layer that all networks share."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from scenejax.ops.conv import conv


class Conv(nn.Module):
    """A square convolution on `ops.conv`. `flax.linen.Conv` trains far too slowly on a CPU.

    `damping` is the share of each filter's mean that is taken off it.
    """

    features: int
    size: int
    padding: int = 0
    stride: int = 1
    use_bias: bool = True
    damping: float = 0

    @nn.compact
    def __call__(self, x: Float[Array, "n h w c"]) -> Float[Array, "n h2 w2 features"]:
        shape = (self.size, self.size, x.shape[-1], self.features)
        kernel = self.param("kernel", nn.initializers.he_normal(), shape)
        if self.damping:
            # Taps that only pad the kernel are exactly zero, and stay so.
            real = kernel != 0
            kernel -= (
                self.damping
                * real
                * kernel.sum((0, 1), keepdims=True)
                / jnp.maximum(real.sum((0, 1), keepdims=True), 1)
            )
        y = conv(x, kernel, self.padding, self.stride)
        if self.use_bias:
            y += self.param("bias", nn.initializers.zeros, (self.features,))[None, None, None]
        return y
