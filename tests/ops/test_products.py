import jax
import jax.numpy as jnp
import numpy as np
import pytest

from scenejax.ops import products


@pytest.mark.parametrize("lacks_bfloat16", [False, True])
def test_a_rounded_product_is_the_same_on_every_cpu(lacks_bfloat16, monkeypatch):
    monkeypatch.setattr(products, "lacks_bfloat16", lambda: lacks_bfloat16)
    x, matrix = np.random.default_rng(0).standard_normal((2, 3, 64, 64), np.float32)
    matrix = matrix.astype(jnp.bfloat16)
    expected = x.astype(jnp.bfloat16).astype(np.float64) @ matrix.astype(np.float64)

    # A new function, so that neither case finds the other's trace.
    product = jax.jit(lambda x, matrix: products.rounded_matmul(x, matrix))(x, matrix)

    assert product.dtype == np.float32
    np.testing.assert_allclose(product, expected, atol=1e-4)
