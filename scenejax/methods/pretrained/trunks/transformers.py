"""ViT (Dosovitskiy et al. 2021), DINOv2 (Oquab et al. 2023) and Swin (Liu et al. 2021)."""

from collections.abc import Callable
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from scenejax.methods.pretrained.trunks.attention import attention
from scenejax.methods.pretrained.trunks.layers import Linear, unset
from scenejax.ops.conv import Maps

Tokens = Float[Array, "n tokens c"]

WINDOW = 7
_VIT_EPSILON, _SWIN_EPSILON = 1e-6, 1e-5
_VIT_HEAD, _SWIN_HEAD = 64, 32


def attend(qkv: Float[Array, "... tokens qkv"], head_width: int, bias: Array | None = None) -> Array:
    split = qkv.reshape(*qkv.shape[:-1], 3, -1, head_width)
    queries, keys, values = (split[..., part, :, :].swapaxes(-2, -3) for part in range(3))
    mixed = attention(queries * head_width**-0.5, keys, values, bias)
    return mixed.swapaxes(-2, -3).reshape(*qkv.shape[:-1], -1)


def _exact_gelu(x: Array) -> Array:
    return 0.5 * x * (1 + jax.lax.erf(x * 2**-0.5))


def perceptron(x: Array, at: str, epsilon: float, gelu: Callable[[Array], Array], scale: str = "") -> Array:
    """A pre-norm residual layer of two dense ones, inside the calling module."""
    y = Linear(4 * x.shape[-1], name=f"{at}.mlp.fc1")(nn.LayerNorm(epsilon, name=f"{at}.norm2")(x))
    return x + Linear(x.shape[-1], name=f"{at}.mlp.fc2{scale}")(gelu(y))


def encode(
    x: Array,
    at: str,
    mix: Callable[[Array], Array],
    epsilon: float,
    scaled: bool = False,
    gelu: Callable[[Array], Array] = _exact_gelu,
) -> Array:
    """One pre-norm layer of attention and a two-layer perceptron, inside the calling module."""
    width = x.shape[-1]
    first_scale, second_scale = (f"+{at}.ls{i}" if scaled else "" for i in (1, 2))
    y = mix(Linear(3 * width, name=f"{at}.attn.qkv")(nn.LayerNorm(epsilon, name=f"{at}.norm1")(x)))
    return perceptron(
        x + Linear(width, name=f"{at}.attn.proj{first_scale}")(y), at, epsilon, gelu, second_scale
    )


class ViTStem(nn.Module):
    """Patches and a class token, with their positions."""

    width: int
    patch: int

    @nn.compact
    def __call__(self, x: Maps) -> Tokens:
        patches = Linear(self.width, patch=self.patch, name="patch_embed.proj")(x).reshape(
            len(x), -1, self.width
        )
        token = jnp.broadcast_to(self.param("cls_token", unset, (1, 1, self.width)), (len(x), 1, self.width))
        tokens = jnp.concatenate([token, patches], 1)
        return tokens + self.param("pos_embed", unset, (1, *tokens.shape[1:]))


class ViTBlock(nn.Module):
    number: int
    width: int
    scaled: bool
    is_last: bool

    @nn.compact
    def __call__(self, x: Tokens) -> Tokens:
        x = encode(x, f"blocks.{self.number}", lambda qkv: attend(qkv, _VIT_HEAD), _VIT_EPSILON, self.scaled)
        return nn.LayerNorm(_VIT_EPSILON, name="norm")(x) if self.is_last else x


def vit(width: int, patch: int, scaled: bool, depth: int = 12) -> tuple[nn.Module, ...]:
    return ViTStem(width, patch), *(ViTBlock(i, width, scaled, i == depth - 1) for i in range(depth))


def _to_windows(x: Array | np.ndarray) -> Array | np.ndarray:
    n, side, _, channels = x.shape
    squares = x.reshape(n, side // WINDOW, WINDOW, side // WINDOW, WINDOW, channels).swapaxes(2, 3)
    return squares.reshape(n, -1, WINDOW**2, channels)


def _attend_in_windows(qkv: Maps, table: Float[Array, "offsets heads"], shift: int) -> Maps:
    n, side = qkv.shape[:2]
    rows, columns = np.divmod(np.arange(WINDOW**2), WINDOW)
    offsets = (rows[:, None] - rows + WINDOW - 1) * (2 * WINDOW - 1) + columns[:, None] - columns + WINDOW - 1
    bias = jnp.asarray(table)[offsets].transpose(2, 0, 1)
    if shift:
        # Rolling brings opposite edges into one window; they must not see each other.
        wrapped = np.arange(side) >= side - shift
        regions = _to_windows((2 * wrapped[:, None] + wrapped)[None, ..., None])[0, ..., 0]
        bias = bias + np.where(regions[:, :, None] == regions[:, None], 0, -100).astype(np.float32)[:, None]
    mixed = attend(jnp.asarray(_to_windows(jnp.roll(qkv, (-shift, -shift), (1, 2)))), _SWIN_HEAD, bias)
    squares = mixed.reshape(n, side // WINDOW, side // WINDOW, WINDOW, WINDOW, -1).swapaxes(2, 3)
    return jnp.roll(squares.reshape(n, side, side, -1), (shift, shift), (1, 2))


class SwinBlock(nn.Module):
    """All the layers of one resolution, after embedding or merging patches."""

    number: int
    layers: int
    width: int
    is_last: bool

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        width, at = self.width, f"layers.{self.number}"
        if self.number == 0:
            x = nn.LayerNorm(_SWIN_EPSILON, name="patch_embed.norm")(
                Linear(width, patch=4, name="patch_embed.proj")(x)
            )
        else:
            n, side, _, channels = x.shape
            x = x.reshape(n, side // 2, 2, side // 2, 2, channels).transpose(0, 1, 3, 4, 2, 5)
            x = nn.LayerNorm(_SWIN_EPSILON, name=f"{at}.downsample.norm")(x.reshape(*x.shape[:3], -1))
            x = Linear(width, use_bias=False, name=f"{at}.downsample.reduction")(x)
        for layer in range(self.layers):
            shift, name = WINDOW // 2 if layer % 2 and x.shape[1] > WINDOW else 0, f"{at}.blocks.{layer}"
            shape = ((2 * WINDOW - 1) ** 2, width // _SWIN_HEAD)
            table = self.param(f"{name}.attn.relative_position_bias_table", unset, shape)
            x = encode(x, name, partial(_attend_in_windows, table=table, shift=shift), _SWIN_EPSILON)
        return nn.LayerNorm(_SWIN_EPSILON, name="norm")(x) if self.is_last else x


def swin(layers: tuple[int, ...]) -> tuple[nn.Module, ...]:
    return tuple(SwinBlock(i, count, 96 << i, i == len(layers) - 1) for i, count in enumerate(layers))
