"""PSNR and SSIM of the super-resolution methods, by the protocol of their papers."""

import logging
import os
import time
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import jax
import numpy as np
from jaxtyping import PyTree

from experiments.restoration.page import restoration_page, restoration_table
from experiments.restoration.photo_scores import (
    Plane,
    cropped,
    fidelity,
    hardest_squares,
    restore_timed,
    studio_luma,
)
from scenejax.apps.runs.experiment import Experiment, Outcome, Results
from scenejax.data.images.cache import pixel_digest, read_all
from scenejax.data.images.decoding import Preparation
from scenejax.data.labels.folders import image_files
from scenejax.data.sets.named import NAMED_SETS, locate
from scenejax.errors import InputError
from scenejax.methods.restore.srcnn import SRCNN, quick_srcnn
from scenejax.methods.restore.super_resolution import PHOTO_TILE, no_images
from scenejax.model.fitted import Model
from scenejax.model.storage import load, save
from scenejax.ops.resample import lower_resolution
from scenejax.recipes.restorers import SearchedSRCNN, restorer
from scenejax.runtime.atomic import write_json
from scenejax.stages.base import Stage
from scenejax.stages.compose import chain
from scenejax.stages.registry import to_json
from scenejax.stages.settings import require, require_known
from scenejax.tuning.journal import Journal

METHODS = ("bicubic", "sc", "anr", "aplus", "srcnn", "mpso_srcnn")
# Set5 at scales 2, 3 and 4, from Dong et al. and Timofte et al.
PUBLISHED = {
    "bicubic": (33.66, 30.39, 28.42),
    "sc": (35.78, 31.34, 29.07),
    "anr": (35.8, 31.9, 29.7),
    "aplus": (36.54, 32.58, 30.28),
    "srcnn": (36.28, 32.39, 30.08),
}


@dataclass(frozen=True)
class Photos:
    """`source` is the test photos, and `training` those that methods learn from."""

    source: str = "set5"
    training: str = "t91"


@dataclass(frozen=True)
class RestorationStudy(Experiment):
    """Each method is trained for each scale, and kept in `restorers/`. `model/` is the last one listed.

    Attributes:
        scales: The first is the headline. At the others, a network starts from its weights for the first.
        further_share: The share of its steps that a network gets at each further scale.
        srcnn, searched: The methods "srcnn" and "mpso_srcnn", less their scale and photos.
    """

    data: Photos = Photos()
    scales: tuple[int, ...] = (3, 2, 4)
    methods: tuple[str, ...] = METHODS
    further_share: float = 0.1
    srcnn: SRCNN = field(default_factory=lambda: quick_srcnn(8000))
    searched: SearchedSRCNN = field(default_factory=lambda: SearchedSRCNN(quick_srcnn(30_000)))

    def __post_init__(self) -> None:
        require(
            self,
            "scales",
            bool(self.scales) and set(self.scales) <= {2, 3, 4, 6, 8},
            "among 2, 3, 4, 6 and 8",
        )
        require(self, "methods", bool(self.methods), "at least one name")
        require(self, "further_share", 0 < self.further_share <= 1, "above 0 and at most 1")
        for name in self.methods:
            require_known(name, list(METHODS), "super-resolution method")

    def run(self, workdir: str | os.PathLike) -> Results:
        began, root = time.monotonic(), locate(self.data.source)
        if not (files := image_files(root)):
            raise InputError(f"{root} holds no photos.")
        locate(self.data.training)
        photos = read_all(lambda index: studio_luma(files[index]), len(files))
        digests = [pixel_digest(photo) for photo in photos]

        def work(folder: Path) -> Outcome:
            write_json(folder / "split.json", {"test": [file.relative_to(root).as_posix() for file in files]})
            return self._perform(photos, folder)

        return self.in_run_folder(workdir, {"test": digests}, work, began)

    def summary(self, results: Results) -> str:
        return restoration_table(results)

    def _perform(self, photos: list[Plane], folder: Path) -> Outcome:
        journal = Journal(folder)
        scales: dict[str, Results] = {}
        crops: dict[str, list[np.ndarray]] = {}
        for scale in self.scales:
            sharp = [
                photo[:, : photo.shape[1] // scale * scale, : photo.shape[2] // scale * scale]
                for photo in photos
            ]
            poor = [np.asarray(lower_resolution(jax.numpy.asarray(photo), scale)) for photo in sharp]
            squares = hardest_squares(sharp, poor)
            for name in self.methods:
                seconds = journal.once(f"{name} {scale}", partial(self._train, name, scale, folder))
                model = load(folder / "restorers" / f"{name}-{scale}")
                restored, each = restore_timed(model, poor)
                row = fidelity(restored, sharp, scale) | {
                    "training_seconds": seconds,
                    "seconds_a_photo": each,
                }
                if self.data == Photos() and name in PUBLISHED and scale <= 4:
                    row["published_psnr"] = PUBLISHED[name][scale - 2]
                scales.setdefault(str(scale), {})[name] = row | to_json(model.pipeline["restore"])
                logging.getLogger(__name__).info("%s at scale %d: %.2f dB", name, scale, row["psnr"])
                if scale == self.scales[0]:
                    crops |= {"original": cropped(sharp, squares), name: cropped(restored, squares)}
                    save(model, folder / "model", overwrite=True)
        methods, named = scales[str(self.scales[0])], NAMED_SETS.get(self.data.source)
        summary = f"{len(photos)} test photos. Methods learned from {self.data.training}."
        results = {
            "seconds": journal.seconds,
            "test": {
                "images": len(photos),
                **{key: methods[self.methods[-1]][key] for key in ("psnr", "ssim")},
            },
            "methods": methods,
            "scales": scales,
            "data": {"source": self.data.source, "credit": named and named.credit, "summary": summary},
        }
        return results, partial(restoration_page, crops=crops)

    def _train(self, name: str, scale: int, folder: Path) -> float:
        began, key, own = (
            time.monotonic(),
            jax.random.key(self.seed),
            {"scale": scale, "photos": self.data.training},
        )
        networks = {
            "srcnn": self.srcnn.with_settings(own),
            "mpso_srcnn": replace(self.searched, start=self.searched.start.with_settings(own)),
        }
        stage: Stage = networks.get(name) or restorer(name, scale, self.data.training)
        state: PyTree
        if name in networks and scale != self.scales[0]:
            first = load(folder / "restorers" / f"{name}-{self.scales[0]}")
            network = first.pipeline["restore"]
            assert isinstance(network, SRCNN)
            steps = max(int(self.further_share * network.steps), 1)
            stage = further = replace(
                network, scale=scale, steps=steps, learning_rate=network.learning_rate / 2
            )
            state, info = further.fit(key, no_images(), start=first.state["restore"])
        else:
            state, info = stage.fit(key, no_images())
        model = Model(
            chain(restore=stage.settled(info)), {"restore": state}, (), Preparation(PHOTO_TILE, 1), info
        )
        save(model, folder / "restorers" / f"{name}-{scale}", overwrite=True)
        return time.monotonic() - began
