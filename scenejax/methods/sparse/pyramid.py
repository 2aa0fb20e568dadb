"""The spatial pyramid (Lazebnik, Schmid and Ponce 2006)."""

from itertools import pairwise

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int


def cell_levels(cells: int) -> Int[np.ndarray, " cells"]:
    """The level of each cell of a pyramid, from 0 for the whole image.

    >>> cell_levels(5).tolist()
    [0, 1, 1, 1, 1]
    """
    return np.array([((3 * cell + 1).bit_length() - 1) // 2 for cell in range(cells)])


def pyramid_pool(
    codes: Float[Array, "n rows columns *more atoms"], levels: int, pooling: str
) -> Float[Array, "n cells atoms"]:
    """The "max" or "sum" of absolute codes over 1, 4, 16… cells, the coarsest first. An empty cell is 0."""
    reduce = getattr(jnp, pooling)
    n, side, atoms = len(codes), 2 ** (levels - 1), codes.shape[-1]
    rows, columns = (
        [slice(*ends) for ends in pairwise(np.rint(np.linspace(0, length, side + 1)).astype(int))]
        for length in codes.shape[1:3]
    )

    def pool(cell: Array) -> Array:
        return reduce(jnp.abs(cell), tuple(range(1, cell.ndim - 1))) if cell.size else jnp.zeros((n, atoms))

    grids = [jnp.stack([pool(codes[:, row, column]) for row in rows for column in columns], 1)]
    while (side := side // 2) >= 1:
        grids.insert(0, reduce(grids[0].reshape(n, side, 2, side, 2, atoms), (2, 4)).reshape(n, -1, atoms))
    return jnp.concatenate(grids, 1)
