"""Tiles of unlabelled photos, for restorers and dictionaries to learn from."""

import os
from dataclasses import replace

import numpy as np
from PIL import Image

from scenejax.data.dataset import Data
from scenejax.data.images.cache import read_all
from scenejax.data.images.decoding import read_header, read_image
from scenejax.data.labels.folders import image_files
from scenejax.data.sets.named import locate
from scenejax.errors import InputError

_ZOOMS = (1, 0.85, 0.7, 0.55)
_MOST_PHOTOS = 1000
# Tiles of one photo overlap, but past this many layers they only repeat it.
_MOST_COVERAGE = 32


def photo_tiles(source: str | os.PathLike, side: int, most: int) -> Data:
    """Up to `most` grey tiles, from random places, zooms, turns and mirrorings. Each photo is a group."""
    files = image_files(locate(source))
    files = files[:: max(-(-len(files) // _MOST_PHOTOS), 1)]

    def area(index: int) -> int:
        width, height, _ = read_header(files[index])
        return width * height * (min(width, height) >= side)

    areas = np.array(read_all(area, len(files)))
    if not areas.any():
        raise InputError(f"{source} holds no photo of at least {side} × {side} pixels.")
    count = min(most, _MOST_COVERAGE * int(areas.sum()) // side**2)
    quotas = np.diff(np.round(np.cumsum(areas) * count / areas.sum()), prepend=0).astype(int)

    def cut(index: int) -> list[np.ndarray]:
        photo, random = read_image(files[index]).convert("L"), np.random.default_rng(index)
        sizes = [(round(photo.width * zoom), round(photo.height * zoom)) for zoom in _ZOOMS]
        zoomed = [
            np.asarray(photo.resize(size, Image.Resampling.BICUBIC)) for size in sizes if min(size) >= side
        ]
        tiles = []
        for number in range(quotas[index]):
            pixels = zoomed[number % len(zoomed)]
            top, left = random.integers(np.subtract(pixels.shape, side - 1))
            tile = pixels[top : top + side, left : left + side][:: random.choice([1, -1])]
            tiles.append(np.rot90(tile, int(random.integers(4))).copy())
        return tiles

    tiles = np.stack([tile for some in read_all(cut, len(files)) for tile in some])
    return replace(Data.unlabelled(tiles[..., None]), groups=np.repeat(np.arange(len(files)), quotas))
