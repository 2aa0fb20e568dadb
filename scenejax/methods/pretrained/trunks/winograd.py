"""3 × 3 convolution as sixteen matrix products: F(2×2, 3×3) of Lavin and Gray (2016).

XLA's CPU convolution gains nothing from bfloat16, while its matrix product does. This form also needs 4/9 of
the multiplications. The transforms cost memory traffic, so it pays only on small maps with many channels.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from scenejax.ops.forms import uses_cpu_forms
from scenejax.ops.products import rounded_matmul

_INPUT = np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]], np.float32)
_KERNEL = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]], np.float32)
_OUTPUT = np.array([[1, 1, 1, 0], [0, 1, -1, -1]], np.float32)


def transform_kernel(kernel: Float[np.ndarray, "3 3 c_in c_out"]) -> Float[np.ndarray, "16 c_in c_out"]:
    return np.tensordot(np.kron(_KERNEL, _KERNEL), kernel.reshape(9, *kernel.shape[2:]), 1)


def for_this_device(state: PyTree) -> PyTree:
    """On a CPU, turns each wide kernel that is kept in half precision into tiles. Nothing else changes."""
    if type(state) in (list, tuple):
        return type(state)(map(for_this_device, state))
    if type(state) is not dict or not uses_cpu_forms():
        return state
    layer = {name: for_this_device(value) for name, value in state.items()}
    if getattr(layer.get("wide_kernel"), "dtype", None) == np.float16:
        tiles = transform_kernel(np.asarray(layer.pop("wide_kernel"), np.float32))
        layer["tiles"] = jnp.asarray(tiles.astype(jnp.bfloat16))
    return layer


def kernel_of(tiles: Float[np.ndarray, "16 c_in c_out"]) -> Float[np.ndarray, "3 3 c_in c_out"]:
    """Undoes `transform_kernel`, by least squares if the tiles were rounded."""
    kernel = np.tensordot(np.linalg.pinv(np.kron(_KERNEL, _KERNEL)), tiles.astype(np.float32), 1)
    return kernel.reshape(3, 3, *tiles.shape[1:])


def winograd_conv(
    x: Float[Array, "n h w c_in"], tiles: Float[Array, "16 c_in c_out"]
) -> Float[Array, "n h w c_out"]:
    """Equals `conv(x, kernel, padding=1)` for `tiles = transform_kernel(kernel)`, in the tiles' precision."""
    n, height, width, channels = x.shape
    down, across = -(-height // 2), -(-width // 2)
    padded = jnp.pad(x, [(0, 0), (1, 2 * down + 1 - height), (1, 2 * across + 1 - width), (0, 0)])
    corners = jnp.stack(
        [padded[:, i : i + 2 * down - 1 : 2, j : j + 2 * across - 1 : 2] for i, j in np.ndindex(4, 4)]
    )
    spread = jnp.matmul(np.kron(_INPUT, _INPUT), corners.reshape(16, -1)).reshape(16, -1, channels)
    products = rounded_matmul(spread, tiles)
    y = jnp.matmul(np.kron(_OUTPUT, _OUTPUT), products.reshape(16, -1)).reshape(2, 2, n, down, across, -1)
    return y.transpose(2, 3, 0, 4, 1, 5).reshape(n, 2 * down, 2 * across, -1)[:, :height, :width]
