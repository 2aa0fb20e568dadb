"""The pairs that the search for near-copies finds in a set, its time, and its recall on edited copies."""

import argparse
import io
import os
import tempfile
import time
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageEnhance

import scenejax as sj
from scenejax.data.copies.near_copies import near_copies

Edit = Callable[[Image.Image, np.random.Generator], Image.Image]


def resized(image: Image.Image, random: np.random.Generator) -> Image.Image:
    factor = random.uniform(0.5, 0.9)
    return image.resize((round(image.width * factor), round(image.height * factor)))


def recompressed(image: Image.Image, random: np.random.Generator) -> Image.Image:
    image.save(stream := io.BytesIO(), "JPEG", quality=int(random.integers(15, 76)))
    return Image.open(stream)


def brightened(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(random.uniform(1.1, 1.5))


def turned(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return image.transpose(Image.Transpose(int(random.integers(7))))


def cropped(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """To 90% of each side, at an edge or in the middle."""
    width, height = round(0.9 * image.width), round(0.9 * image.height)
    left, top = (
        int(spare * random.integers(3) // 2) for spare in (image.width - width, image.height - height)
    )
    return image.crop((left, top, left + width, top + height))


def combined(image: Image.Image, random: np.random.Generator) -> Image.Image:
    for edit in (cropped, turned, brightened, resized, recompressed):
        image = edit(image, random)
    return image


def unchanged(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return image


KINDS: dict[str, tuple[Edit, Edit]] = {
    **{edit.__name__: (unchanged, edit) for edit in (resized, recompressed, brightened, turned, cropped)},
    "two crops": (cropped, cropped),
    "combined": (unchanged, combined),
}


def recall(photos: Sequence[Image.Image], others: Sequence[Image.Image], size: int) -> dict[str, float]:
    """For each kind, the share of the photos that land in one group with their copy, among the others."""
    shares = {}
    for kind, edits in KINDS.items():
        random = np.random.default_rng(0)
        images = [edit(photo, random) for photo in photos for edit in edits] + list(others)
        groups = sj.data.from_arrays(images, [0] * len(images), size=size).groups[: 2 * len(photos)]
        shares[kind] = float(np.mean(groups[::2] == groups[1::2]))
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.near_copies", description=__doc__)
    parser.add_argument("source", help="a data set, as for sj.data.load")
    parser.add_argument("--photos", type=int, default=200, help="how many to copy, among as many others")
    arguments = parser.parse_args()
    data = sj.data.load(arguments.source)
    assert data.files is not None
    with tempfile.TemporaryDirectory() as empty:
        os.environ["SCENEJAX_CACHE"] = empty
        began = time.process_time()
        pairs = near_copies(data)
        seconds = time.process_time() - began
        print(*(f"{data.names[a]} and {data.names[b]}" for a, b in pairs), sep="\n")
        print(f"{len(pairs)} pairs among {len(data)} images, in {seconds:.1f} CPU seconds.")
        files = np.random.default_rng(0).permutation(data.files)[: 2 * arguments.photos]
        photos = [Image.open(file).convert("RGB") for file in files]
        for kind, share in recall(photos[::2], photos[1::2], data.shape[0]).items():
            print(f"Recall, {kind}: {share:.1%}")


if __name__ == "__main__":
    main()
