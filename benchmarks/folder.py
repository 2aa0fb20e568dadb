"""From JPEG files to a scored model, in a new process each time, so with start-up.

Ours is `scenejax fit` with its defaults, which also checks the data, and writes the model and a report. The
peer uses the same backbone. A warm cache holds our compiled programs, and no images or features.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from PIL import Image

import scenejax as sj
from benchmarks.inputs import scenes, timm_model
from benchmarks.measure import Row, timed
from scenejax.methods.pretrained.trunks.catalog import TRUNKS

BACKBONE = "dinov2_base"


def write_images(data: sj.Data, folder: Path) -> None:
    for number, (image, label) in enumerate(zip(data.stored(), data.labels, strict=True)):
        (place := folder / data.classes[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[..., 0]).save(place / f"{number}.jpg", quality=95)


def python(*arguments: object, **environment: str) -> str:
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | environment, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def fit_ours(images: Path, cache: Path) -> float:
    with tempfile.TemporaryDirectory() as run:
        python("scenejax", "fit", images, "--backbone", BACKBONE, "--out", run, SCENEJAX_CACHE=str(cache))
        return json.loads(Path(run, "results.json").read_bytes())["test"]["accuracy"]


def run(demo: bool) -> Iterator[Row]:
    timm_model(BACKBONE, demo)  # Neither side pays for the download.
    model = [TRUNKS[BACKBONE].repository.removeprefix("timm/")]
    model += [f"{os.environ['SCENEJAX_WEIGHTS']}/{BACKBONE}.safetensors"] if demo else []
    train, _, test = scenes(demo, 256)
    for counts in [(40, 16)] if demo else [(75, 75), (300, 450)]:
        with tempfile.TemporaryDirectory() as scratch:
            images, cache = Path(scratch, "images"), Path(scratch, "cache")
            for name, part, count in zip(("train", "test"), (train, test), counts, strict=True):
                write_images(part.sample(count), images / name)
            peer = timed(partial(python, "benchmarks.peers.linear_probe", images, *model))
            for state in ("cold cache", "warm cache"):
                ours = timed(partial(fit_ours, images, cache))
                for kind in ("images", "features"):
                    shutil.rmtree(cache / kind)
                case = "{} training and {} test images, {}".format(*counts, state)
                figures = ours.seconds, peer.seconds, "test accuracy", ours.result, float(peer.result)
                yield Row(case, "DataLoader + timm + LogisticRegressionCV", *figures)
