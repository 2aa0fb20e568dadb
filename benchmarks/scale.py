"""Time and peak memory of `fit` and `predict`, as the number of images and of classes grows.

    python -m benchmarks.scale FOLDER [METHOD...]

It fills FOLDER with 48×48 crops of 15-Scene, runs each command with an empty cache, and prints a table. Every
fit has a budget of one minute for each 15,000 images, and so the same settings at every size.
`predict` labels all the images with the first method's model.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import scenejax as sj

SETS = ((4_500, 15), (45_000, 397))
SIDE, IMAGES_A_MINUTE = 48, 15_000


def write_crops(folder: Path, count: int, classes: int) -> None:
    """Past 15 classes, each scene's photos are dealt out to several."""
    scenes, random = sj.data.load("15scene", 256), np.random.default_rng(0)
    for number in range(count):
        label = number % classes
        photos = np.flatnonzero(scenes.labels == label % 15)[label // 15 :: -(-classes // 15)]
        side = int(random.integers(150, 240))
        top, left = random.integers(256 - side, size=2)
        pixels = scenes.stored(random.choice(photos, 1))[0, top : top + side, left : left + side, 0]
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).resize((SIDE, SIDE)).save(folder / str(label) / f"{number}.jpg", quality=90)


def measure(*arguments: object) -> str:
    with tempfile.TemporaryDirectory() as cache:
        began, command = time.monotonic(), [sys.executable, "-m", "scenejax", *map(str, arguments)]
        process = subprocess.Popen(command, env=os.environ | {"SCENEJAX_CACHE": cache}, stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
    return "failed" if status else f"{time.monotonic() - began:.0f} s, {usage.ru_maxrss / 2**20:.1f} GiB"


def main(root: Path, methods: list[str]) -> None:
    print("| Images | Classes | Method | fit | predict |\n| --- | --- | --- | --- | --- |")
    for count, classes in SETS:
        if not (images := root / f"{count}-{classes}").exists():
            write_crops(images, count, classes)
        for method in methods:
            with tempfile.TemporaryDirectory() as run:
                fit = measure(
                    "fit", images, "--out", run, "--method", method, "--minutes", count / IMAGES_A_MINUTE
                )
                labelling = "predict", run, images, "--out", Path(run, "labels.csv")
                predict = measure(*labelling) if method == methods[0] else ""
            print(f"| {count:,} | {classes} | `{method}` | {fit} | {predict} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["auto", "sparse", "mpso", "fusion"])
