"""SigLIP 2 (Tschannen et al. 2025): an image tower and a text tower whose outputs can be compared."""

import re
from collections.abc import Callable
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from scenejax.methods.pretrained.trunks.attention import attention
from scenejax.methods.pretrained.trunks.layers import Linear, unset
from scenejax.methods.pretrained.trunks.transformers import Tokens, attend, encode, perceptron
from scenejax.ops.conv import Maps

# Gives a tensor by name, or `None` if the file has none.
Reader = Callable[[str], np.ndarray | None]

WIDTH, DEPTH = 768, 12
_PATCH, _HEAD, _EPSILON = 16, 64, 1e-6
# From timm's names, which all our layers carry, to those in the file.
_RENAMED = {
    r"^blocks\.": "encoder.layers.",
    r"^head\.norm2": "head.layernorm",
    r"\.norm(\d)": r".layer_norm\1",
    r"\.attn\.proj": ".self_attn.out_proj",
    r"\.attn\.": ".self_attn.",
    r"^patch_embed\.proj": "embeddings.patch_embedding",
    r"^pos_embed": "embeddings.position_embedding.weight",
}


def _layer(x: Tokens, number: int) -> Tokens:
    return encode(x, f"blocks.{number}", partial(attend, head_width=_HEAD), _EPSILON, gelu=jax.nn.gelu)


class SigLIPStem(nn.Module):
    """Patches with their positions. There is no class token, so inner blocks pass on maps."""

    width: int = WIDTH

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        x = Linear(self.width, patch=_PATCH, name="patch_embed.proj")(x)
        return x + self.param("pos_embed", unset, (1, x.shape[1] * x.shape[2], self.width)).reshape(
            x[:1].shape
        )


class SigLIPBlock(nn.Module):
    """The last one pools by attention, and puts that embedding in front of the tokens, as a class token."""

    number: int
    width: int = WIDTH

    @nn.compact
    def __call__(self, x: Maps) -> Maps | Tokens:
        tokens = _layer(x.reshape(len(x), -1, self.width), self.number)
        if self.number < DEPTH - 1:
            return tokens.reshape(x.shape)
        tokens = nn.LayerNorm(_EPSILON, name="post_layernorm")(tokens)
        probe = self.param("head.probe", unset, (1, 1, self.width))
        queries = Linear(self.width, name="head.attention.q")(probe).repeat(len(x), 0) * _HEAD**-0.5
        keys, values = (Linear(self.width, name=f"head.attention.{part}")(tokens) for part in "kv")
        q, k, v = (
            part.reshape(*part.shape[:2], -1, _HEAD).swapaxes(1, 2) for part in (queries, keys, values)
        )
        # With a bias, even of zero, all heads go at once, as suits a single query.
        mixed = attention(q, k, v, bias=jnp.zeros(())).reshape(len(x), 1, self.width)
        pooled = Linear(self.width, name="head.attention.out_proj")(mixed)
        return jnp.concatenate([perceptron(pooled, "head", _EPSILON, jax.nn.gelu), tokens], 1)


def image_tower() -> tuple[nn.Module, ...]:
    return SigLIPStem(), *map(SigLIPBlock, range(DEPTH))


class TextTower(nn.Module):
    """From the embedded tokens of padded texts to their embeddings. The last token stands for the text."""

    @nn.compact
    def __call__(self, x: Tokens) -> Float[Array, "n c"]:
        x += self.param("pos_embed", unset, (1, *x.shape[1:]))
        for number in range(DEPTH):
            x = _layer(x, number)
        return Linear(WIDTH, name="head")(nn.LayerNorm(_EPSILON, name="final_layer_norm")(x[:, -1]))


def tower_reader(tower: str, read: Reader) -> Reader:
    """Reads a tower's tensors under timm's names. The file packs attention's weights in other ways."""

    def tensor(name: str) -> np.ndarray | None:
        if ".qkv." in name:
            parts = [
                part for each in "qkv" if (part := tensor(name.replace("qkv", f"{each}_proj"))) is not None
            ]
            return np.concatenate(parts) if parts else None
        if joined := re.fullmatch(r"head\.attention\.([qkv])\.(\w+)", name):
            whole = tensor(f"head.attention.in_proj_{joined[2]}")
            return None if whole is None else np.split(whole, 3)["qkv".index(joined[1])]
        for ours, theirs in _RENAMED.items():
            name = re.sub(ours, theirs, name)
        value = read(f"{tower}.{name}")
        return value[None] if value is not None and "position_embedding" in name else value

    return tensor
