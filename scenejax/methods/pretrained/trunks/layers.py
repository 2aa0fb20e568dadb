"""Layers for pretrained weights. A name "a+b" is layer a with the norm or the scale b folded into it."""

import flax.linen as nn
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from scenejax.methods.pretrained.trunks.winograd import winograd_conv
from scenejax.ops.conv import Maps, conv
from scenejax.ops.products import rounded_matmul

# Pretrained values replace every parameter, so only the shapes matter here.
unset = nn.initializers.zeros


class Linear(nn.Module):
    """A dense layer, a 1 × 1 convolution, or a convolution of `patch` × `patch` pixels with that stride."""

    features: int
    use_bias: bool = True
    patch: int = 1

    @nn.compact
    def __call__(self, x: Array) -> Array:
        if (p := self.patch) > 1:
            n, height, width, channels = x.shape
            squares = x.reshape(n, height // p, p, width // p, p, channels).transpose(0, 1, 3, 2, 4, 5)
            x = squares.reshape(n, height // p, width // p, -1)
        matrix = self.param("matrix", unset, (x.shape[-1], self.features))
        y = rounded_matmul(x.reshape(-1, x.shape[-1]), matrix).reshape(*x.shape[:-1], -1)
        return y + self.param("bias", unset, (self.features,)) if self.use_bias else y


class SameConv(nn.Module):
    """A convolution padded by half its size."""

    features: int
    size: int = 3
    stride: int = 1
    use_bias: bool = True

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        if self.has_variable("params", "tiles"):
            y = winograd_conv(x, self.get_variable("params", "tiles"))
        else:
            # The name marks the kernels that gain from becoming Winograd tiles on a CPU.
            is_wide = (self.size, self.stride) == (3, 1) and x.shape[-1] >= 256 and x.shape[1] <= 28
            shape = (self.size, self.size, x.shape[-1], self.features)
            kernel = self.param("wide_kernel" if is_wide else "kernel", unset, shape)
            y = conv(x, kernel.astype(x.dtype), self.size // 2, self.stride)
        return y + self.param("bias", unset, (self.features,)) if self.use_bias else y


class FrozenNorm(nn.Module):
    """Batch norm with its statistics folded into a scale and a bias."""

    @nn.compact
    def __call__(self, x: Array) -> Array:
        return x * self.param("scale", unset, x.shape[-1:]) + self.param("bias", unset, x.shape[-1:])


class Stem(nn.Module):
    """How ResNets and DenseNets begin: a 7 × 7 convolution and 3 × 3 pooling, both with stride 2."""

    layer: str
    width: int = 64

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        x = nn.relu(SameConv(self.width, 7, 2, name=self.layer)(x))
        # After the ReLU, zeros pad a maximum as well as minus infinity would.
        x = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
        for axis in (1, 2):
            first, second, third = (lax.slice_in_dim(x, i, x.shape[axis] - 2 + i, 2, axis) for i in range(3))
            x = jnp.maximum(jnp.maximum(first, second), third)
        return x
