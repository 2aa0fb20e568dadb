"""The small classification network that is trained from scratch."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from scenejax.ops.conv import grid_pool, max_pool
from scenejax.training.layers import Conv


class DCNNNet(nn.Module):
    """Blocks of convolution, max pooling, batch norm and ReLU. `kernel` and `stride` are the first one's."""

    widths: tuple[int, ...]
    kernel: int
    stride: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "n h w c"], classes: int | None = None
    ) -> Float[Array, "n classes"] | Float[Array, "n features"]:
        """With `classes`, logits for training. Without, features: means over the whole and its quarters."""
        for block, width in enumerate(self.widths):
            size, stride = (self.kernel, self.stride) if block == 0 else (3, 1)
            x = Conv(width, size, size // 2, stride, use_bias=False, name=f"conv{block}")(x)
            # Pooling first leaves a quarter of the values for the norm and the ReLU.
            norm = nn.BatchNorm(use_running_average=classes is None, momentum=0.9, name=f"norm{block}")
            x = nn.relu(norm(max_pool(x)))
        quarters = grid_pool(x, 2)
        if classes is None:
            return jnp.concatenate([quarters.mean(1, keepdims=True), quarters], 1).reshape(len(x), -1)
        weights = self.param("softmax", nn.initializers.zeros, (*quarters.shape[1:], classes))
        return jnp.einsum("nqc,qck->nk", quarters, weights)
