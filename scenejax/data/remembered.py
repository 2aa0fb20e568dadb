"""Costly outputs, kept on disk for each image by its content."""

import hashlib
import zlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from scenejax.data.dataset import Data
from scenejax.data.rows import Mapped
from scenejax.runtime.batching import allocate
from scenejax.runtime.cache import fingerprint
from scenejax.runtime.progress import progress_bar
from scenejax.runtime.row_store import RowStore

_ROWS_AT_ONCE = 128


def remembered(
    data: Data,
    function: Callable[..., jax.Array],
    parameters: Any,
    *,
    identity: Any,
    batch_size: int,
    label: str,
    keep: Callable[[np.ndarray], np.ndarray] = lambda rows: rows,
) -> np.ndarray:
    """`keep(function(parameters, batch))` for every row, computing only images that the cache lacks.

    `identity` is JSON that changes whenever `function` does. The parameters count by their content.
    """
    store = None
    if data.reusable:
        store = RowStore(fingerprint([identity, _digest(parameters), data.shape, str(data.inputs.dtype)]))
    batch_size = min(batch_size, 1 << (len(data) - 1).bit_length()) if not data.reusable else batch_size
    outputs = Mapped(data.inputs, function, (parameters,), batch_size=batch_size)
    row_shape, dtype = outputs.shape[1:], outputs.dtype
    kept = keep(np.zeros((1, *row_shape), dtype))
    out = allocate((len(data), *kept.shape[1:]), kept.dtype)

    with progress_bar(label, len(data)) as bar:
        for start in range(0, len(data), _ROWS_AT_ONCE):
            images = data.stored(np.arange(start, min(start + _ROWS_AT_ONCE, len(data))))
            keys = [hashlib.sha256(image.tobytes()).digest() for image in images]
            known = {key: blob for key, blob in (store.get(keys) if store else {}).items() if _is_whole(blob)}
            if missing := {key: row for row, key in enumerate(keys) if key not in known}:
                fresh = outputs.over(images, np.array([*missing.values()]))
                computed = {key: _sealed(row.tobytes()) for key, row in zip(missing, fresh, strict=True)}
                if store:
                    store.put(computed)
                known |= computed
            rows = np.stack([np.frombuffer(known[key], dtype, offset=4).reshape(row_shape) for key in keys])
            out[start : start + len(keys)] = keep(rows)
            bar.update(len(keys))
    return out


def _digest(parameters: Any) -> str:
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(parameters):
        digest.update(np.ravel(np.asarray(leaf)).view(np.uint8).data)
    return digest.hexdigest()


def _sealed(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4) + content


def _is_whole(blob: bytes) -> bool:
    return zlib.crc32(memoryview(blob)[4:]).to_bytes(4) == blob[:4]
