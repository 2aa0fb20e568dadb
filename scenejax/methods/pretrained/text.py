"""SigLIP 2's embeddings of texts. They are cached on disk, so the text tower is seldom loaded."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int
from safetensors import safe_open

from scenejax.errors import InputError
from scenejax.methods.pretrained.trunks.catalog import SIGLIP, TRUNKS
from scenejax.methods.pretrained.trunks.conversion import convert
from scenejax.methods.pretrained.trunks.siglip import WIDTH, TextTower, tower_reader
from scenejax.methods.pretrained.weights import TRUNK_VERSION, find_weights, tensor_reader
from scenejax.runtime.batching import call_padded
from scenejax.runtime.cache import file_stamp, fingerprint
from scenejax.runtime.hub import file_beside_weights
from scenejax.runtime.progress import counted
from scenejax.runtime.row_store import RowStore

# The tower was trained on texts that are padded to this length, and it attends to the padding.
_TOKENS, _END = 64, 1
_TEXTS_AT_ONCE, _KEYS_AT_ONCE = 8, 512
_TABLE = "text_model.embeddings.token_embedding.weight"


def embed_texts(texts: Sequence[str], weights: str | os.PathLike | None = None) -> Float[np.ndarray, "n 768"]:
    """Unit vectors, whose product with an image's unit embedding says how well the text fits the image.

    `weights` is as for `Backbone`.
    """
    path = find_weights(SIGLIP, weights)
    store = RowStore(fingerprint(["texts", TRUNK_VERSION, file_stamp(path)]))
    keys = [text.lower().encode(errors="replace") for text in texts]
    known: dict[bytes, bytes] = {}
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        known |= store.get(keys[start : start + _KEYS_AT_ONCE])
    if missing := [key for key in dict.fromkeys(keys) if key not in known]:
        embed, ids = (
            _tower(path, fingerprint([file_stamp(path)])),
            token_ids([key.decode() for key in missing], weights),
        )
        for start in counted("Reading class names", range(0, len(missing), _TEXTS_AT_ONCE)):
            some = slice(start, start + _TEXTS_AT_ONCE)
            fresh = {key: row.tobytes() for key, row in zip(missing[some], embed(ids[some]), strict=True)}
            store.put(fresh)
            known |= fresh
    vectors = np.stack([np.frombuffer(known[key], np.float32) for key in keys])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def token_ids(texts: Sequence[str], weights: str | os.PathLike | None = None) -> Int[np.ndarray, "n 64"]:
    """A longer text loses its end."""
    trunk = TRUNKS[SIGLIP]
    tokenizer = _tokenizer(
        file_beside_weights("tokenizer.json", SIGLIP, trunk.repository, trunk.revision, weights)
    )
    ids = np.zeros((len(texts), _TOKENS), np.int32)
    for row, text in zip(ids, texts, strict=True):
        words = [token for token in tokenizer.encode(text).ids if token > _END][: _TOKENS - 1]
        row[: len(words) + 1] = *words, _END
    return ids


@lru_cache(maxsize=1)
def _tokenizer(path: Path) -> Any:
    from tokenizers import Tokenizer

    try:
        return Tokenizer.from_file(str(path)).compile()
    except Exception as error:  # The library raises no narrower kind.
        raise InputError(f"{path.resolve()} is damaged. Delete it to download it again.") from error


@lru_cache(maxsize=1)  # Someone who searches by description asks again and again.
def _tower(path: Path, _stamp: str) -> Callable[[np.ndarray], np.ndarray]:
    """From token numbers to embeddings. It reads only a few rows of the token table, which is huge."""
    tower = TextTower()
    shapes = jax.eval_shape(tower.init, jax.random.key(0), jax.ShapeDtypeStruct((1, _TOKENS, WIDTH), "f"))
    with tensor_reader(SIGLIP, path) as read:
        [params] = jax.device_put(convert([shapes["params"]], tower_reader("text_model", read)))
    apply = jax.jit(tower.apply)

    def embed(ids: np.ndarray) -> np.ndarray:
        used, places = np.unique(ids, return_inverse=True)
        with safe_open(path, "numpy") as file:
            rows = np.concatenate([file.get_slice(_TABLE)[token : token + 1] for token in used.tolist()])
        with jax.default_matmul_precision("highest"):
            tokens = rows[places.reshape(ids.shape)].astype(np.float32)
            return call_padded(lambda some: apply({"params": params}, some), tokens, _TEXTS_AT_ONCE)

    return embed
