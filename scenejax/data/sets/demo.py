"""The demo set: which photo does a small grey tile come from? The photos ship with scikit-image."""

from importlib import resources
from pathlib import Path

import numpy as np
from PIL import Image

_PHOTOS = {
    "astronaut": "astronaut.png",
    "brick": "brick.png",
    "cat": "chelsea.png",
    "galaxies": "hubble_deep_field.jpg",
    "grass": "grass.png",
    "gravel": "gravel.png",
    "motorcycle": "motorcycle_left.png",
    "tissue": "ihc.png",
}
# Each photo is a 4 × 4 grid of regions. No tile crosses a region's edge, so splits share no pixel.
REGIONS = (
    ("train", "test", "train", "val"),
    ("train", "val", "train", "test"),
    ("test", "train", "val", "train"),
    ("train", "train", "test", "train"),
)
_TILES_PER_REGION = 14
_TILE = 32


def write_demo(folder: Path) -> None:
    """Writes `folder/SPLIT/CLASS/*.png`. Tiles vary in zoom and turn, so that no single cue is enough."""
    random = np.random.default_rng(0)
    for label, file in _PHOTOS.items():
        photo = _sample_photo(file)
        width, height = photo.width // 4, photo.height // 4
        for (row, column), split in np.ndenumerate(np.array(REGIONS)):
            region = photo.crop((column * width, row * height, (column + 1) * width, (row + 1) * height))
            (folder / split / label).mkdir(parents=True, exist_ok=True)
            for number in range(_TILES_PER_REGION):
                _cut_tile(region, random).save(folder / split / label / f"{row}{column}-{number:02}.png")


def write_photos(folder: Path) -> None:
    """Writes a few sharp photos, for a restorer to learn from."""
    for file in (*_PHOTOS.values(), "camera.png", "coffee.png", "rocket.jpg"):
        _sample_photo(file).save(folder / Path(file).with_suffix(".png"))


def _sample_photo(file: str) -> Image.Image:
    with (resources.files("skimage") / "data" / file).open("rb") as stream:
        return Image.open(stream).convert("L")


def _cut_tile(region: Image.Image, random: np.random.Generator) -> Image.Image:
    side = int(random.integers(40, min(*region.size, 96) + 1))
    left, top = (int(random.integers(length - side + 1)) for length in region.size)
    tile = region.crop((left, top, left + side, top + side)).resize((_TILE, _TILE), Image.Resampling.BICUBIC)
    return tile.rotate(90 * int(random.integers(4)))
