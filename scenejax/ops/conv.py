"""Convolution and pooling whose gradients are fast on a CPU too."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

Maps = Float[Array, "n h w c"]
Kernel = Float[Array, "k k c_in c_out"]


def _convolve(x: Maps, kernel: Kernel, padding: int, stride: int = 1, dilation: int = 1) -> Maps:
    return lax.conv_general_dilated(
        x,
        kernel,
        (stride, stride),
        [(padding, padding)] * 2,
        rhs_dilation=(dilation, dilation),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )


def conv(x: Maps, kernel: Kernel, padding: int = 0, stride: int = 1) -> Maps:
    """2-D cross-correlation, with `padding` zeros on each side.

    Inside a loop, XLA's CPU back end is fast only for NHWC × HWIO convolutions, and autodiff emits other
    layouts. So on a CPU both gradients are written out in that layout.

    >>> conv(jnp.ones((1, 4, 4, 1)), jnp.ones((3, 3, 1, 2))).shape
    (1, 2, 2, 2)
    """
    if kernel.shape[:2] == (1, 1) and (padding, stride) == (0, 1):
        return x @ kernel[0, 0]
    return lax.platform_dependent(
        x,
        kernel,
        cpu=lambda x, kernel: _cpu_conv(x, kernel, padding, stride),
        default=lambda x, kernel: _convolve(x, kernel, padding, stride),
    )


def _cpu_conv(x: Maps, kernel: Kernel, padding: int, stride: int) -> Maps:
    if kernel.shape[-1] == 1 and (padding, stride) == (0, 1):
        return _conv_to_one_channel(x, kernel)
    return _conv_with_layouts(x, kernel, padding, stride)


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _conv_with_layouts(x: Maps, kernel: Kernel, padding: int, stride: int) -> Maps:
    return _convolve(x, kernel, padding, stride)


def _conv_backward(padding: int, stride: int, inputs: tuple[Maps, Kernel], g: Maps) -> tuple[Maps, Kernel]:
    x, kernel = inputs
    k = len(kernel)
    spread = g
    if stride > 1:
        unread = [(length + 2 * padding - k) % stride for length in x.shape[1:3]]
        gaps = [(0, 0, 0), *((0, extra, stride - 1) for extra in unread), (0, 0, 0)]
        spread = lax.pad(g, jnp.zeros((), g.dtype), gaps)
    x_gradient = _convolve(spread, kernel[::-1, ::-1].transpose(0, 1, 3, 2), k - 1 - padding)
    taps = _convolve(x.transpose(3, 1, 2, 0), g.transpose(1, 2, 0, 3), padding, dilation=stride)
    return x_gradient, taps[:, :k, :k].transpose(1, 2, 0, 3)


_conv_with_layouts.defvjp(
    lambda x, kernel, padding, stride: (_convolve(x, kernel, padding, stride), (x, kernel)), _conv_backward
)


@jax.custom_vjp
def _conv_to_one_channel(x: Maps, kernel: Kernel) -> Maps:
    """One output channel leaves the vector units idle, so make a plane for each tap and add them shifted."""
    k = len(kernel)
    height, width = x.shape[1] - k + 1, x.shape[2] - k + 1
    planes = jnp.einsum("tc,nhwc->tnhw", kernel.reshape(k * k, -1), x)
    shifted = [planes[i * k + j, :, i : i + height, j : j + width] for i, j in np.ndindex(k, k)]
    return sum(shifted[1:], shifted[0])[..., None]


def _one_channel_backward(inputs: tuple[Maps, Kernel], g: Maps) -> tuple[Maps, Kernel]:
    x, kernel = inputs
    k = len(kernel)
    x_gradient = _convolve(g, kernel[::-1, ::-1].transpose(0, 1, 3, 2), k - 1)
    taps = _convolve(g.transpose(3, 1, 2, 0), x.transpose(1, 2, 0, 3), k - 1)
    return x_gradient, taps[:, ::-1, ::-1].transpose(1, 2, 3, 0)


_conv_to_one_channel.defvjp(
    lambda x, kernel: (_conv_to_one_channel(x, kernel), (x, kernel)), _one_channel_backward
)


def max_pool(x: Maps) -> Maps:
    """The maximum of each 2 × 2 window. An odd last row or column is dropped.

    Where a window's maximum is tied, each tied input gets the whole gradient.
    """
    n, height, width, channels = x.shape
    even = x[:, : height // 2 * 2, : width // 2 * 2]
    return _window_max(even.reshape(n, height // 2, 2, width // 2, 2, channels))


@jax.custom_vjp
def _window_max(windows: Float[Array, "n h 2 w 2 c"]) -> Maps:
    top = jnp.maximum(windows[:, :, 0, :, 0], windows[:, :, 0, :, 1])
    return jnp.maximum(top, jnp.maximum(windows[:, :, 1, :, 0], windows[:, :, 1, :, 1]))


def _window_max_forward(windows: Array) -> tuple[Maps, tuple[Array, Maps]]:
    maxima = _window_max(windows)
    return maxima, (windows, maxima)


def _window_max_backward(saved: tuple[Array, Maps], g: Maps) -> tuple[Array]:
    windows, maxima = saved
    # Without the barrier XLA computes whatever produced `g` once for each of the four inputs.
    maxima, g = lax.optimization_barrier((maxima, g))
    return (jnp.where(windows == maxima[:, :, None, :, None], g[:, :, None, :, None], 0),)


_window_max.defvjp(_window_max_forward, _window_max_backward)


def grid_pool(x: Maps, cells: int) -> Float[Array, "n cells*cells c"]:
    """The mean over each cell of an even grid. A pixel on a border is shared by its area."""

    def shares(length: int) -> np.ndarray:
        edges, pixels = np.linspace(0, length, cells + 1), np.arange(length)
        overlap = np.minimum(edges[1:, None], pixels + 1) - np.maximum(edges[:-1, None], pixels)
        return (overlap.clip(0) * cells / length).astype(np.float32)

    pooled = jnp.einsum("ah,bw,nhwc->nabc", shares(x.shape[1]), shares(x.shape[2]), x)
    return pooled.reshape(len(x), cells * cells, -1)
