"""VGG (Simonyan and Zisserman 2015), ResNet (He et al. 2016) and DenseNet (Huang et al. 2017)."""

import flax.linen as nn
import jax.numpy as jnp

from scenejax.methods.pretrained.trunks.layers import FrozenNorm, Linear, SameConv, Stem
from scenejax.ops.conv import Maps, max_pool

_GROWTH = 32


class VGGBlock(nn.Module):
    layers: tuple[int, ...]
    width: int

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        for layer in self.layers:
            x = nn.relu(SameConv(self.width, name=f"features.{layer}")(x))
        return max_pool(x)


def vgg16() -> tuple[nn.Module, ...]:
    layers = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
    return tuple(VGGBlock(numbers, min(64 << block, 512)) for block, numbers in enumerate(layers))


class ResNetBlock(nn.Module):
    """All the residual units of one resolution."""

    number: int
    units: int
    bottleneck: bool

    @property
    def width(self) -> int:
        return (128 if self.bottleneck else 32) << self.number

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        width = 32 << self.number
        for unit in range(self.units):
            at, stride = f"layer{self.number}.{unit}", 2 if unit == 0 and self.number > 1 else 1
            first, second, third = (f"{at}.conv{i}+{at}.bn{i}" for i in (1, 2, 3))
            if self.bottleneck:
                y = nn.relu(Linear(width, name=first)(x))
                y = Linear(4 * width, name=third)(nn.relu(SameConv(width, stride=stride, name=second)(y)))
            else:
                y = SameConv(width, name=second)(nn.relu(SameConv(width, stride=stride, name=first)(x)))
            if x.shape != y.shape:
                x = Linear(y.shape[-1], name=f"{at}.downsample.0+{at}.downsample.1")(x[:, ::stride, ::stride])
            x = nn.relu(x + y)
        return x


def resnet(units: tuple[int, ...], bottleneck: bool) -> tuple[nn.Module, ...]:
    return Stem("conv1+bn1"), *(ResNetBlock(i, count, bottleneck) for i, count in enumerate(units, 1))


class DenseBlock(nn.Module):
    """Dense layers, then the transition to the next block, or the last norm."""

    number: int
    layers: int
    width: int
    is_last: bool

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        for layer in range(1, self.layers + 1):
            at = f"features.denseblock{self.number}.denselayer{layer}"
            y = nn.relu(FrozenNorm(name=f"+{at}.norm1")(x))
            y = nn.relu(Linear(4 * _GROWTH, name=f"{at}.conv1+{at}.norm2")(y))
            x = jnp.concatenate([x, SameConv(_GROWTH, use_bias=False, name=f"{at}.conv2")(y)], -1)
        if self.is_last:
            return nn.relu(FrozenNorm(name="+features.norm5")(x))
        at, (n, height, width, channels) = f"features.transition{self.number}", x.shape
        x = nn.relu(FrozenNorm(name=f"+{at}.norm")(x))
        # Averaging commutes with the 1 × 1 convolution, which then has a quarter of the work.
        x = x.reshape(n, height // 2, 2, width // 2, 2, channels).mean((2, 4))
        return Linear(self.width, use_bias=False, name=f"{at}.conv")(x)


def densenet(layers: tuple[int, ...]) -> tuple[nn.Module, ...]:
    blocks: list[nn.Module] = [Stem("features.conv0+features.norm0")]
    for number, count in enumerate(layers, 1):
        grown, is_last = blocks[-1].width + count * _GROWTH, number == len(layers)
        blocks.append(DenseBlock(number, count, grown if is_last else grown // 2, is_last))
    return tuple(blocks)
