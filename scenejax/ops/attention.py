"""Dot-product attention."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

Heads = Float[Array, "*heads tokens width"]


def attention(queries: Heads, keys: Heads, values: Heads, bias: Array | None = None) -> Heads:
    """softmax(QKᵀ + bias) V, for each head. The queries are already scaled."""

    def mix(queries: Heads, keys: Heads, values: Heads) -> Heads:
        logits = queries @ keys.swapaxes(-1, -2)
        if bias is not None:
            logits += bias
        weights = jnp.exp(logits - lax.stop_gradient(logits.max(-1, keepdims=True)))
        # Dividing after the product touches far fewer numbers than a softmax would.
        return (weights @ values) / weights.sum(-1, keepdims=True)

    def head_by_head(*parts: Heads) -> Heads:
        """One head's weights fit in a CPU's cache."""
        heads = [part.reshape(-1, *part.shape[-2:]) for part in parts]
        return lax.map(lambda head: mix(*head), heads).reshape(values.shape)

    if bias is not None:
        return mix(queries, keys, values)
    return lax.platform_dependent(queries, keys, values, cpu=head_by_head, default=mix)
