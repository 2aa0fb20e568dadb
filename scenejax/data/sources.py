"""Making `Data` from a source."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Array, Float, UInt8

from scenejax.data.dataset import Data
from scenejax.data.decoding import Preparation, read_image
from scenejax.data.folders import image_files, list_classes
from scenejax.data.image_cache import decode_files, read_all
from scenejax.data.named import locate
from scenejax.errors import InputError
from scenejax.ops.resample import lower_resolution


def load(source: str | os.PathLike, size: int | None = None) -> Data:
    """Reads a folder of class folders, with or without train, val and test above them, or a named set.

    Args:
        source: A folder, "15scene" or "demo".
        size: Every image is stretched to `size` × `size`. The default is the median longer side, up to 256.
    """
    root = locate(source)
    files, labels, splits = zip(*list_classes(root), strict=True)
    classes, indices = np.unique(labels, return_inverse=True)
    pixels, digests = decode_files(files, size)
    return Data(
        inputs=pixels,
        labels=indices.astype(np.int32),
        classes=tuple(classes.tolist()),
        names=np.array([file.relative_to(root).as_posix() for file in files]),
        groups=digests,
        splits=None if splits[0] is None else np.array(splits),
        files=np.array([str(file) for file in files]),
    )


@dataclass(frozen=True)
class LowerResolution:
    """`ops.lower_resolution` as a hashable function, so that equal scales share one compiled program."""

    scale: float

    def __call__(self, images: Float[Array, "n h w c"]) -> Float[Array, "n h w c"]:
        return lower_resolution(images, self.scale)


def degrade(data: Data, scale: float) -> Data:
    """The paper's protocol: shrinks each image by `scale` and enlarges it back. 1 changes nothing.

    The originals stay as `sharp`, for a restorer to learn from. Models trained on the result never degrade
    their own input.
    """
    if not 1 <= scale <= data.shape[0]:
        raise InputError(f"The degradation scale is {scale}; it must be from 1 (none) to {data.shape[0]}.")
    if scale == 1:
        return data
    sharp = data.inputs if data.sharp is None else data.sharp
    return replace(data, sharp=sharp).map(LowerResolution(scale), images=True).cached()


def conform(data: Data, preparation: Preparation) -> Data:
    """The same images at another size or number of channels, read from their files again if possible."""
    if data.shape == preparation.shape:
        return data
    if data.files is not None:
        pixels, _ = decode_files([Path(file) for file in data.files], preparation.size, preparation.channels)
    else:
        pixels = np.stack(read_all(lambda row: preparation(data.stored(np.array([row]))[0]), len(data)))
    return replace(data, inputs=pixels, sharp=None)


def photo_tiles(source: str | os.PathLike, side: int, most: int) -> UInt8[np.ndarray, "n side side 1"]:
    """About `most` grey tiles from a folder of photos, at the photos' own resolution."""
    files = image_files(locate(source))

    def cut(index: int) -> list[np.ndarray]:
        photo = np.asarray(read_image(files[index]).convert("L"))
        tops, lefts = (range(0, length - side + 1, side // 2) for length in photo.shape)
        corners = np.random.default_rng(index).permutation([(y, x) for y in tops for x in lefts])
        return [photo[y : y + side, x : x + side].copy() for y, x in corners[: -(-most // len(files))]]

    tiles = [tile for some in read_all(cut, len(files)) for tile in some]
    if not tiles:
        raise InputError(f"{source} holds no photo of at least {side} × {side} pixels.")
    return np.stack(tiles)[..., None]
