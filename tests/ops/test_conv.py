import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from scipy.signal import correlate
from skimage.measure import block_reduce

from scenejax.methods.restore.tiles import filter_in_tiles
from scenejax.ops.conv import conv, grid_pool, max_pool


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.mark.parametrize("outputs", [1, 4])
def test_conv_equals_scipy(outputs):
    x, kernel = normal(2, 9, 11, 3), normal(3, 3, 3, outputs)
    expected = np.concatenate([correlate(x, kernel[None, ..., o], "valid") for o in range(outputs)], -1)
    np.testing.assert_allclose(conv(x, kernel), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("size", "padding", "stride", "outputs"),
    [
        (3, 1, 1, 4),
        (5, 0, 1, 4),
        (5, 2, 2, 4),
        (7, 3, 3, 2),
        (3, 1, 4, 2),
        (1, 0, 1, 3),
        (1, 0, 2, 3),
        (5, 0, 1, 1),
    ],
)
@pytest.mark.parametrize("inputs", [1, 2, 3])
def test_custom_gradients_equal_autodiff(inputs, size, padding, stride, outputs):
    def plain(x, kernel, padding, stride):
        layouts = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(
            x, kernel, (stride,) * 2, [(padding,) * 2] * 2, dimension_numbers=layouts
        )

    def gradients(function):
        each = jax.grad(lambda x, k: jnp.sin(function(x, k, padding, stride)).sum(), (0, 1))
        return jax.jit(jax.vmap(each))(
            normal(2, 3, 13, 10, inputs), 0.2 * normal(2, size, size, inputs, outputs, seed=1)
        )

    for ours, expected in zip(gradients(conv), gradients(plain), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)


def test_max_pool_takes_the_whole_window_and_its_gradient_equals_autodiff():
    x = normal(2, 7, 6, 3)
    np.testing.assert_array_equal(max_pool(x), block_reduce(x[:, :6], (1, 2, 2, 1), np.max))

    def plain(x):
        return lax.reduce_window(x, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")

    ours, expected = (jax.grad(lambda x, pool=pool: jnp.sin(pool(x)).sum())(x) for pool in (max_pool, plain))
    np.testing.assert_allclose(ours, expected, atol=1e-6)


@pytest.mark.parametrize("side", [1, 3, 4])
def test_grid_pool_shares_border_pixels_by_area(side):
    x = normal(2, side, side, 3)
    expected = block_reduce(x.repeat(2, 1).repeat(2, 2), (1, side, side, 1), np.mean)
    np.testing.assert_allclose(grid_pool(x, 2), expected.reshape(2, 4, 3), atol=1e-6)


def test_tiles_leave_no_seams():
    x, kernel = normal(2, 101, 700, 1), normal(5, 5, 1, 2)
    whole = conv(np.pad(x, [(0, 0), (2, 2), (2, 2), (0, 0)], "edge"), kernel)
    np.testing.assert_allclose(filter_in_tiles(lambda part: conv(part, kernel), x, 2), whole, atol=1e-5)
