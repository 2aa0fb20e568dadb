"""Convolution and pooling whose gradients are fast on a CPU too."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from scenejax.ops.forms import is_training, uses_cpu_forms
from scenejax.ops.products import exact_einsum

# An axis whose name begins with "_" may differ between arguments and result.
Maps = Float[Array, "n _h _w _c"]
Kernel = Float[Array, "_k _k c_in c_out"]
Pair = tuple[int, int]


def _convolve(
    x: Maps, kernel: Kernel, padding: Pair, strides: Pair = (1, 1), dilation: Pair = (1, 1)
) -> Maps:
    edges, layouts = [(each, each) for each in padding], ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(
        x, kernel, strides, edges, rhs_dilation=dilation, dimension_numbers=layouts
    )


def conv(x: Maps, kernel: Kernel, padding: int = 0, stride: int = 1) -> Maps:
    """2-D cross-correlation, with `padding` zeros on each side.

    Inside a loop, XLA's CPU back end is fast only for NHWC × HWIO convolutions, and autodiff emits other
    layouts. So in training on a CPU, both gradients are written out in that layout.

    >>> conv(jnp.ones((1, 4, 4, 1)), jnp.ones((3, 3, 1, 2))).shape
    (1, 2, 2, 2)
    """
    chex.assert_rank([x, kernel], 4)
    chex.assert_axis_dimension(x, -1, kernel.shape[2])
    if kernel.shape[:2] == (1, 1) and (padding, stride) == (0, 1):
        return x @ kernel[0, 0]
    if not uses_cpu_forms():
        return _convolve(x, kernel, (padding, padding), (stride, stride))
    return (_cpu_conv_in_training if is_training() else _cpu_conv)(x, kernel, padding, stride)


def _cpu_conv(x: Maps, kernel: Kernel, padding: int, stride: int) -> Maps:
    inputs, outputs = kernel.shape[2:]
    if outputs == 1 and (padding, stride) == (0, 1):
        return _conv_to_one_channel(x, kernel)
    if inputs == 3 or (inputs == 1 and outputs <= 16):
        return _conv_in_pairs(x, kernel, padding, stride)
    if (padding, stride) == (0, 1) and inputs > 1:
        # XLA is up to seven times slower without any padding.
        return _convolve(x, kernel, (0, 1))[:, :, 1:-1]
    return _convolve(x, kernel, (padding, padding), (stride, stride))


def _conv_to_one_channel(x: Maps, kernel: Kernel) -> Maps:
    """One output channel leaves the vector units idle, so make a plane for each tap and add them shifted."""
    k = len(kernel)
    height, width = x.shape[1] - k + 1, x.shape[2] - k + 1
    planes = jnp.einsum("tc,nhwc->tnhw", kernel.reshape(k * k, -1), x)
    shifted = [planes[i * k + j, :, i : i + height, j : j + width] for i, j in np.ndindex(k, k)]
    return sum(shifted[1:], shifted[0])[..., None]


def _conv_in_pairs(x: Maps, kernel: Kernel, padding: int, stride: int) -> Maps:
    """XLA crawls on so few channels. Fold columns into channels, and make two adjacent outputs at once."""
    (n, height, width, inputs), k = x.shape, len(kernel)
    columns, folded = (width + 2 * padding - k) // stride + 1, 2 * stride
    reach = -(-(stride + k) // folded)
    needed = (-(-columns // 2) + reach - 1) * folded
    edges = [(0, 0, 0), (0, 0, 0), (padding, needed - width - padding, 0), (0, 0, 0)]
    wide = lax.pad(x, jnp.zeros((), x.dtype), edges).reshape(n, height, -1, folded * inputs)
    pair = [jnp.pad(kernel, [(0, 0), (at, reach * folded - k - at), (0, 0), (0, 0)]) for at in (0, stride)]
    y = _convolve(wide, jnp.stack(pair, 3).reshape(k, reach, folded * inputs, -1), (padding, 0), (stride, 1))
    return y.reshape(n, y.shape[1], -1, kernel.shape[-1])[:, :, :columns]


def _kernel_gradient(x: Maps, g: Maps, k: int, padding: int, stride: int) -> Kernel:
    """Convolves `x` with `g`, the batch as channels. Channels join the columns, to give XLA long rows."""
    n, height, width, channels = x.shape
    rows = x.transpose(1, 2, 3, 0).reshape(1, height, width * channels, n)
    edges, dilation = (padding, padding * channels), (stride, stride * channels)
    taps = _convolve(rows, g.transpose(1, 2, 0, 3), edges, dilation=dilation)
    return taps[0, :k, : k * channels].reshape(k, k, channels, -1)


def _thin_kernel_gradient(x: Maps, g: Maps, k: int, padding: int, stride: int) -> Kernel:
    """For an image's few channels: a plane for each tap times `g`, one image at a time to stay in cache."""
    height, width, outputs = g.shape[1:]

    def add_image(total: Array, pair: tuple[Array, Array]) -> tuple[Array, None]:
        planes = jnp.pad(jnp.moveaxis(pair[0], -1, 0), [(0, 0), (padding, padding), (padding, padding)])
        across = lax.optimization_barrier(jnp.stack([planes[..., j::stride][..., :width] for j in range(k)]))
        taps = jnp.stack([across[:, :, i::stride][:, :, :height] for i in range(k)])
        return total + taps.reshape(len(total), -1) @ pair[1].reshape(-1, outputs), None

    nothing = jnp.zeros((k * k * x.shape[-1], outputs), g.dtype)
    return lax.scan(add_image, nothing, (x, g))[0].reshape(k, k, -1, outputs)


def _cpu_conv_backward(
    padding: int, stride: int, inputs: tuple[Maps, Kernel], g: Maps
) -> tuple[Maps, Kernel]:
    x, kernel = inputs
    k = len(kernel)
    gaps = [(0, (length + 2 * padding - k) % stride, stride - 1) for length in x.shape[1:3]]
    spread = lax.pad(g, jnp.zeros((), g.dtype), [(0, 0, 0), *gaps, (0, 0, 0)])
    full = k - 1 - padding
    x_gradient = _convolve(spread, kernel[::-1, ::-1].transpose(0, 1, 3, 2), (full, full))
    if kernel.shape[-1] == 1:
        # Swapping the roles puts the many channels where the vector units work.
        return x_gradient, _thin_kernel_gradient(spread, x, k, full, 1)[::-1, ::-1].transpose(0, 1, 3, 2)
    gradient = _thin_kernel_gradient if x.shape[-1] <= 3 else _kernel_gradient
    return x_gradient, gradient(x, g, k, padding, stride)


_cpu_conv_in_training = jax.custom_vjp(_cpu_conv, nondiff_argnums=(2, 3))
_cpu_conv_in_training.defvjp(
    lambda x, kernel, *options: (_cpu_conv(x, kernel, *options), (x, kernel)), _cpu_conv_backward
)


def max_pool(x: Maps) -> Maps:
    """The maximum of each 2 × 2 window. An odd last row or column is dropped.

    In training, where a window's maximum is tied, each tied input gets the whole gradient.
    """
    n, height, width, channels = x.shape
    even = x[:, : height // 2 * 2, : width // 2 * 2]
    return (_window_max_in_training if is_training() else _window_max)(
        even.reshape(n, height // 2, 2, width // 2, 2, channels)
    )


def _window_max(windows: Float[Array, "n h 2 w 2 c"]) -> Maps:
    top = jnp.maximum(windows[:, :, 0, :, 0], windows[:, :, 0, :, 1])
    return jnp.maximum(top, jnp.maximum(windows[:, :, 1, :, 0], windows[:, :, 1, :, 1]))


def _window_max_forward(windows: Array) -> tuple[Maps, tuple[Array, Maps]]:
    maxima = _window_max(windows)
    return maxima, (windows, maxima)


def _window_max_backward(saved: tuple[Array, Maps], g: Maps) -> tuple[Array]:
    windows, maxima = saved
    return (jnp.where(windows == maxima[:, :, None, :, None], g[:, :, None, :, None], 0),)


_window_max_in_training = jax.custom_vjp(_window_max)
_window_max_in_training.defvjp(_window_max_forward, _window_max_backward)


def grid_pool(x: Maps, cells: int) -> Float[Array, "n {cells}*{cells} c"]:
    """The mean over each cell of an even grid. A pixel on a border is shared by its area."""

    def shares(length: int) -> np.ndarray:
        edges, pixels = np.linspace(0, length, cells + 1), np.arange(length)
        overlap = np.minimum(edges[1:, None], pixels + 1) - np.maximum(edges[:-1, None], pixels)
        return (overlap.clip(0) * cells / length).astype(np.float32)

    pooled = exact_einsum("ah,bw,nhwc->nabc", shares(x.shape[1]), shares(x.shape[2]), x)
    return pooled.reshape(len(x), cells * cells, -1)
