"""Dot-product attention."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from scenejax.ops.forms import uses_cpu_forms

Heads = Float[Array, "*heads _tokens width"]


def attention(queries: Heads, keys: Heads, values: Heads, bias: Array | None = None) -> Heads:
    """softmax(QKᵀ + bias) V, for each head. The queries are already scaled."""

    def mix(queries: Heads, keys: Heads, values: Heads) -> Heads:
        logits = queries @ keys.swapaxes(-1, -2)
        if bias is not None:
            logits += bias
        weights = jnp.exp(logits - lax.stop_gradient(logits.max(-1, keepdims=True)))
        # Dividing after the product touches far fewer numbers than a softmax would.
        return (weights @ values) / weights.sum(-1, keepdims=True)

    if bias is not None or not uses_cpu_forms():
        return mix(queries, keys, values)
    # One head's weights fit in a CPU's cache.
    heads = [part.reshape(-1, *part.shape[-2:]) for part in (queries, keys, values)]
    return lax.map(lambda head: mix(*head), heads).reshape(values.shape)
